/* Which processes are one job. */
#pragma once

/*
 * The job's name: CUHEADROOM_JOB, else the scheduler's id for the job, else a made-up one. Never
 * NULL or empty, and the same for the life of the process. Any thread may call it.
 *
 * When the library loads with a limit set and no name to go by, it makes the name up at once and
 * leaves it in the environment, so that a launcher's workers share it. Nobody need call anything.
 * A worker that did not inherit the name finds the same one from its ancestors.
 */
const char *job_name(void);

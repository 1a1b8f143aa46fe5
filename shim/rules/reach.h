/* Whose reserves a process that lacks memory asks for. This is all that it tells its neighbours. */
#pragma once

enum reach {
    REACH_ALL,
    REACH_ALL_BUT_ONE, /* of the processes that are still starting, one keeps its reserve */
    REACH_SETTLED,     /* all of those keep theirs */
    REACH_COUNT
};

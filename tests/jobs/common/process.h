/* A second process that runs this same program, with a pipe to it and one from it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct process {
    pid_t pid;
    FILE *to, *from; /* its stdin and its stdout */
};

enum process_kind {
    PROCESS_WORKER,   /* part of this job: has the same environment */
    PROCESS_STRANGER, /* somebody else's job: has none of this one's LD_PRELOAD */
};

/* `arguments` ends with NULL and leaves out the program's name. */
struct process process_start(enum process_kind kind, const char *const arguments[]);

/* Reads its output until it has called process_pause. */
void process_await(struct process *process);

/* Closes its input, waits for it and sets `pid` to 0. Says whether it exited with 0. */
bool process_dismiss(struct process *process);

/* The same, and it must have. */
void process_finish(struct process *process);

/* Prints "waiting", and returns after a line of input or at the end of it. */
void process_pause(void);

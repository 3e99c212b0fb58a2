/* A process-wide pool of threads that runs numbered tasks. It knows nothing of Python. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t i64;

enum { MAX_THREADS = 256 };

typedef enum { RUN_OK, RUN_INTERRUPTED, RUN_OUT_OF_MEMORY } Status;

/* One call of a kernel, which may hand several jobs to the pool. */
typedef struct Run {
    i64 threads;                       /* From 1 to MAX_THREADS. */
    bool (*interrupted)(struct Run *); /* Asked now and then, on the calling thread alone. */
    void *caller;
    Status status;
    i64 next_poll;
    struct Worker *within; /* If the call is part of a task, its jobs run on that task's thread. */
} Run;

/* A thread's part in a job. */
typedef struct Worker {
    char *scratch; /* Aligned to 64 bytes, and kept from one task of the job to the next. */
    i64 memo;      /* Says what a task left in the scratch. It starts at -1. */
    struct Job *job;
    struct Scratch *inner; /* For jobs within this one. */
    bool is_caller;
} Worker;

typedef void (*Task)(const void *plan, i64 index, Worker *worker);

/* Run tasks 0 to count - 1. Each thread starts on a stretch of its own, so that it meets the rows
 * that it wrote in the layer before, and then helps the others. Which thread runs a task must not
 * change its result. */
void pool_run(Run *run, Task task, const void *plan, i64 count, i64 scratch_bytes);

/* Whether the job was given up. A task that can take long asks between its steps. */
bool pool_stopped(Worker *worker);

#include "pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    KEPT_SCRATCH = 8 << 20, /* A thread gives back a larger scratch after the job. */
    SPIN_NS = 60000,        /* Bridges the gap between two layers; waking up takes as long. */
    STRAGGLER_NS = 400000,  /* How long to spin while another thread ends its last task. */
    POLL_NS = 50000000,
};

typedef struct Scratch {
    char *bytes;
    i64 size;
} Scratch;

/* One thread's stretch of tasks. It takes them from the front, and others from the back. */
typedef struct {
    _Alignas(64) _Atomic i64 left;
    _Atomic i64 back;
    i64 front;
} Stretch;

typedef struct Job {
    Run *run;
    Task task;
    const void *plan;
    i64 threads, scratch_bytes;
    Stretch *stretches;
    _Atomic Status status;
} Job;

typedef struct {
    pthread_cond_t wake;
    Scratch scratch[2]; /* For a job, and for those within it. */
} Seat;

static struct {
    atomic_bool taken; /* The pool serves one caller; any other works alone meanwhile. */
    i64 helpers;
    pthread_mutex_t lock;
    pthread_cond_t drained;
    _Alignas(64) _Atomic(Job *) job;
    _Atomic i64 round, wanted;
    _Alignas(64) _Atomic i64 inside; /* Helpers that may be looking at the job. */
    _Atomic i64 sleepers;
    atomic_bool caller_sleeps;
    Seat seats[MAX_THREADS]; /* The caller has the first. */
    Stretch stretches[MAX_THREADS];
} pool;

static i64 now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (i64)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void release(Scratch *scratch) {
    free(scratch->bytes);
    *scratch = (Scratch){0};
}

static bool reserve(Scratch *scratch, i64 size) {
    if (size <= scratch->size) return true;
    release(scratch);
    void *bytes;
    if ((uint64_t)size > SIZE_MAX || posix_memalign(&bytes, 64, (size_t)size)) return false;
    *scratch = (Scratch){bytes, size};
    return true;
}

bool pool_stopped(Worker *worker) {
    Job *job = worker->job;
    if (worker->is_caller && job->status == RUN_OK && now() > job->run->next_poll) {
        if (job->run->interrupted(job->run)) job->status = RUN_INTERRUPTED;
        job->run->next_poll = now() + POLL_NS;
    }
    return job->status != RUN_OK;
}

static void work(Job *job, i64 seat, Scratch scratch[2]) {
    if (!reserve(scratch, job->scratch_bytes)) {
        if (seat == 0) job->status = RUN_OUT_OF_MEMORY; /* A helper's tasks go to the others. */
        return;
    }
    Worker worker = {scratch->bytes, -1, job, scratch + 1, seat == 0};
    for (i64 turn = 0; turn < job->threads; turn++) {
        Stretch *stretch = &job->stretches[(seat + turn) % job->threads];
        while (stretch->left > 0 && !pool_stopped(&worker) && stretch->left-- > 0)
            job->task(job->plan, turn ? --stretch->back : stretch->front++, &worker);
    }
    for (int level = 0; level < 2; level++)
        if (scratch[level].size > KEPT_SCRATCH) release(scratch + level);
}

static void work_within(const Worker *outer, Task task, const void *plan, i64 count, i64 bytes) {
    if (!reserve(outer->inner, bytes)) outer->job->status = RUN_OUT_OF_MEMORY;
    Worker worker = {outer->inner->bytes, -1, outer->job, NULL, outer->is_caller};
    for (i64 index = 0; index < count && !pool_stopped(&worker); index++)
        task(plan, index, &worker);
}

static void await_round(i64 seat, i64 seen) {
    i64 start = now(), busy = start;
    for (i64 time = start; time - busy < SPIN_NS; time = now()) {
        if (pool.round != seen && seat < pool.wanted) return;
        if (pool.job && time - start < STRAGGLER_NS) busy = time;
        relax();
    }
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (pool.round == seen || seat >= pool.wanted)
        pthread_cond_wait(&pool.seats[seat].wake, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
}

static void *help(void *argument) {
    i64 seat = (intptr_t)argument;
    for (;;) {
        i64 seen = pool.round;
        pool.inside++; /* Before the look at the job, which lives on the caller's stack. */
        Job *job = pool.job;
        if (job && seat < job->threads) work(job, seat, pool.seats[seat].scratch);
        if (--pool.inside == 0 && pool.caller_sleeps) {
            pthread_mutex_lock(&pool.lock);
            pthread_cond_signal(&pool.drained);
            pthread_mutex_unlock(&pool.lock);
        }
        await_round(seat, seen);
    }
    return NULL;
}

/* Also runs in a forked child, which has no helpers. One of them may have been changing its scratch
 * at that moment, so the scratch is forgotten and not freed. */
static void reset(void) {
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.drained, NULL);
    for (i64 seat = 0; seat <= pool.helpers; seat++)
        pool.seats[seat].scratch[0] = pool.seats[seat].scratch[1] = (Scratch){0};
    pool.helpers = 0;
    pool.inside = 0;
    pool.sleepers = 0;
    pool.job = NULL;
    pool.taken = pool.caller_sleeps = false;
}

static void set_up(void) {
    reset();
    pthread_atfork(NULL, NULL, reset);
}

/* Start helpers until there are this many threads, or the system refuses; return their number. */
static i64 hire(i64 threads) {
    if (pool.helpers + 1 >= threads) return threads;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* Signals are for Python's threads. */
    while (pool.helpers + 1 < threads) {
        intptr_t seat = pool.helpers + 1;
        pthread_t thread;
        pthread_cond_init(&pool.seats[seat].wake, NULL);
        if (pthread_create(&thread, NULL, help, (void *)seat)) break;
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pool.helpers + 1;
}

static void publish(Job *job) {
    pool.job = job;
    pool.wanted = job->threads;
    pool.round++;
    if (!pool.sleepers) return;
    pthread_mutex_lock(&pool.lock); /* Waits for a helper that is about to fall asleep. */
    pthread_mutex_unlock(&pool.lock);
    for (i64 seat = 1; seat < job->threads; seat++) pthread_cond_signal(&pool.seats[seat].wake);
}

static void drain(Job *job) {
    pool.job = NULL;
    for (i64 start = now(); pool.inside && now() - start < STRAGGLER_NS;) relax();
    Worker caller = {.job = job, .is_caller = true};
    while (pool.inside) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + POLL_NS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + POLL_NS) % 1000000000;
        pthread_mutex_lock(&pool.lock);
        pool.caller_sleeps = true;
        if (pool.inside) pthread_cond_timedwait(&pool.drained, &pool.lock, &until);
        pool.caller_sleeps = false;
        pthread_mutex_unlock(&pool.lock);
        pool_stopped(&caller);
    }
}

void pool_run(Run *run, Task task, const void *plan, i64 count, i64 scratch_bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (count <= 0 || run->status != RUN_OK) return;
    if (run->within) {
        work_within(run->within, task, plan, count, scratch_bytes);
        return;
    }
    pthread_once(&once, set_up);
    if (!run->next_poll) run->next_poll = now() + POLL_NS;
    Job job = {run, task, plan, 1, scratch_bytes, NULL, RUN_OK};
    if (atomic_exchange(&pool.taken, true)) {
        Scratch scratch[2] = {{0}};
        Stretch everything = {count, count, 0};
        job.stretches = &everything;
        work(&job, 0, scratch);
        release(scratch);
        release(scratch + 1);
    } else {
        job.threads = hire(run->threads < count ? run->threads : count);
        job.stretches = pool.stretches;
        for (i64 seat = 0; seat < job.threads; seat++) {
            Stretch *stretch = &job.stretches[seat];
            i64 front = count * seat / job.threads, back = count * (seat + 1) / job.threads;
            stretch->front = front;
            atomic_store_explicit(&stretch->back, back, memory_order_relaxed);
            atomic_store_explicit(&stretch->left, back - front, memory_order_relaxed);
        }
        if (job.threads > 1) publish(&job);
        work(&job, 0, pool.seats[0].scratch);
        if (job.threads > 1) drain(&job);
        pool.taken = false;
    }
    run->status = job.status;
}

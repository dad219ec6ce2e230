/* Runs code that may crash or hang, which is any code of a plugin, in child processes. */
#ifndef TENON_CLI_CHILD_H
#define TENON_CLI_CHILD_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    CHILD_MAX_RANKS = 8,
    CHILD_CALL_SIZE = 256
};

typedef struct {
    void (*run)(int rank, void *argument);
    void *argument;
    int ranks; /* processes that run it; 0 for one */
    double seconds;
    bool shows_output; /* on stderr as it comes, instead of in the result */
} child_job_t;

typedef enum {
    CHILD_FINISHED,
    CHILD_CRASHED, /* by a signal, or by calling exit */
    CHILD_TIMED_OUT,
} child_end_t;

typedef struct {
    child_end_t end;
    int rank;                   /* the one at fault */
    char reason[512];           /* what became of it, such as "crashed (Segmentation fault)" */
    char call[CHILD_CALL_SIZE]; /* the call that it was in, or had made last */
    char output[2048];          /* the end of what the children printed */
} child_result_t;

/* No child outlives the call. The caller must have only one thread. */
child_result_t child_run(const child_job_t *job);

/* Zeroed memory that children share with their parent. */
void *child_share(size_t size);
void child_unshare(void *memory, size_t size);

/* The rest is for a child, from any thread. */

void child_enter(const char *call);
void child_leave(void);
const char *child_last_call(void);
void child_await(const char *what);

/* Gives the job `seconds` from now. */
void child_extend(double seconds);

/* Finishes the job at once, on every rank. */
_Noreturn void child_stop(void);

/* Finishes this rank: as a program ends, with its exit handlers; or as if it had been killed. */
_Noreturn void child_exit(void);
_Noreturn void child_vanish(void);

bool child_has_finished(int rank);

#endif

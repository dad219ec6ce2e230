/* What the ranks do: a list of steps, each written as `[RANKS:] ACTION [WORD] [KEY=VALUE...]`. */
#ifndef TENON_TESTS_RIG_SCRIPT_H
#define TENON_TESTS_RIG_SCRIPT_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/nvidia/rig/nccl.h"

enum {
    MOST_RANKS = 64,
    MOST_COMMS = 64
};

typedef enum {
    /* These name a communicator, */
    DO_CREATE,
    DO_SPLIT,
    DO_DESTROY,
    DO_ABORT,
    /* these a count of elements, */
    DO_SEND,
    DO_RECV,
    DO_ALL_TO_ALL,
    DO_ALL_REDUCE,
    DO_REDUCE_SCATTER,
    DO_REDUCE,
    DO_ALL_GATHER,
    DO_BROADCAST,
    /* this one milliseconds, */
    DO_SLEEP,
    /* and these nothing. */
    DO_BARRIER,
    DO_EXIT,
    DO_KILL,
} action_t;

typedef struct {
    const char *text;
    uint64_t ranks; /* a bit for each that takes the step */
    action_t action;
    int comm; /* communicators are numbered as their names first appear; 0 is "world" */
    int child;
    int colors;
    size_t amount;
    type_t type;
    operator_t op;
    int root;
    int peer;
    int times;
    bool waits;
} step_t;

/* A mistake ends the process with a message and status 2. */
step_t step_parse(const char *text, int ranks);

/* `what` names the number in the message, if it is none or is out of range. */
long parse_number(const char *what, const char *text, long least, long most);

#endif

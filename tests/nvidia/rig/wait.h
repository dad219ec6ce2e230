/* A rig has many more polling threads than the machine has processors. */
#ifndef TENON_TESTS_RIG_WAIT_H
#define TENON_TESTS_RIG_WAIT_H

#include <sched.h>
#include <unistd.h>

/* One turn of a polling loop: it yields at first, and sleeps longer the longer it has waited. */
static inline void wait_a_little(unsigned *turns)
{
    if (++*turns < 20)
        sched_yield();
    else
        usleep(*turns < 1000 ? 50 : 2000);
}

#endif

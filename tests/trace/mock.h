/* An NCCL net plugin that moves nothing, behaves as a test tells it to, and survives any misuse. */
#ifndef TENON_TESTS_TRACE_MOCK_H
#define TENON_TESTS_TRACE_MOCK_H

#include "nccl_net.h"

#define MOCK_NEVER (-1)

typedef enum {
    MOCK_BEHAVES,
    MOCK_FORGETS_OUTPUTS, /* devices, getProperties and test write nothing */
    MOCK_INVENTS_RESULT,
    MOCK_FAILS_TESTS,
    MOCK_SHARES_VALUES, /* all registrations are one address, and so are all requests */
    MOCK_CRASHES,       /* this one and the next two happen inside regMr */
    MOCK_BLOCKS,
    MOCK_FORKS,
    MOCK_OMITS_SIZES, /* test writes only the first */
} mock_quirk_t;

extern const ncclNet_v12_t mock_net;
extern mock_quirk_t mock_quirk;

/* What listen writes in its handle. */
extern const char *mock_name;

/* How many times connect, accept and isend say "not yet" before one works, or MOCK_NEVER. */
extern int mock_refusals;

/* A message's tag is the number of polls that find it unfinished, or MOCK_NEVER. */

#endif

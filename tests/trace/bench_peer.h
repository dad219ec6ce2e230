/* The peer: an LTTng-UST tracepoint with two integers. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER tenon_bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/trace/bench_peer.h"

#if !defined(TENON_BENCH_PEER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TENON_BENCH_PEER_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(tenon_bench, call, LTTNG_UST_TP_ARGS(int, first, int, second),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, first, first)
                                                   lttng_ust_field_integer(int, second, second)))

#endif

#include <lttng/tracepoint-event.h>

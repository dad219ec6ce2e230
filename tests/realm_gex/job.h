/* The least host that a test or a benchmark needs: it loads a library as Realm does, and counts. */
#ifndef TENON_TESTS_REALM_GEX_JOB_H
#define TENON_TESTS_REALM_GEX_JOB_H

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "realm_gex.h"

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition), exit(3)))

typedef struct {
    gex_wrapper_handle_t gex;
    gex_client_opaque_t client;
    gex_ep_opaque_t endpoint;
    gex_tm_opaque_t team;
    gex_rank_t rank;
    gex_rank_t ranks;
    atomic_ulong requests; /* each is answered with its arg0 */
    atomic_ulong replies;
    void (*on_request)(gex_rank_t rank); /* may be NULL */
} job_t;

extern job_t job;

/* Gives the result of gex_client_init. */
int job_start(const char *library);

/* Collective. `bases` gets every rank's. */
void job_attach(size_t size, char **bases);

void job_send(gex_rank_t rank, gex_am_arg_t arg0);

/* These poll, and yield. */
void job_await(gex_event_opaque_t event);
void job_await_count(const atomic_ulong *counter, unsigned long count);

#endif

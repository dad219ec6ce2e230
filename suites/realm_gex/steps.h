/* The steps of the suite. suite.c puts them in Realm's order, and says what each demands. */
#ifndef TENON_SUITES_REALM_GEX_STEPS_H
#define TENON_SUITES_REALM_GEX_STEPS_H

#include "suites/realm_gex/host.h"

typedef void realm_step_t(void);

/* startup.c */
realm_step_t realm_entry_point, realm_init, realm_segments, realm_shared_peers, realm_broadcast,
    realm_gather, realm_allgather, realm_reduce;

/* traffic.c */
realm_step_t realm_short, realm_barrier, realm_medium, realm_prepare, realm_long, realm_batch,
    realm_reply, realm_put, realm_get, realm_reverse_get, realm_back_pressure, realm_threads,
    realm_shutdown;

#endif

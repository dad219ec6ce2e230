/* What the rules for FlagCX device adaptors share. */
#ifndef TENON_SUITES_FLAGCX_SUITE_H
#define TENON_SUITES_FLAGCX_SUITE_H

#include "flagcx_device_callers.h"
#include "suites/check.h"

#define BUFFER_SIZE ((size_t)65539)

/* Selects the device to test, and skips the rule if the plugin has none. */
void start_adaptor(void);
flagcxStream_t new_stream(void);
void *new_memory(flagcxMemType_t type);
/* Device memory, from the host's side: check_fill and check_filled. */
void write_pattern(void *memory, unsigned seed);
void expect_pattern(void *memory, unsigned seed, const char *name);

/* memory.c */
void copies(void);
void memory_kinds(void);
void fills(void);
void nic_memory(void);
void ipc_between_processes(void);
void ipc_refuses_host_memory(void);
void registered_memory(void);
void symmetric_window(void);

/* streams.c */
void stream_order(void);
void blocking_host_function(void);
void events_recorded_again(void);
void stream_waits_for_event(void);
void elapsed_time(void);
void stream_values(void);
void borrowed_stream(void);

#endif

/* What the rules for FlagCX device adaptors share. */
#ifndef TENON_TOOLS_CHECK_FLAGCX_SUITE_H
#define TENON_TOOLS_CHECK_FLAGCX_SUITE_H

#include "flagcx_device.h"
#include "suites/check.h"

#define BUFFER_SIZE ((size_t)65539)

/* Each version only adds to the one before, so the newest can stand for all. */
typedef tenon_flagcx_device_v4_t adaptor_t;

/* Selects the device to test, and skips the rule if the plugin has none. */
const adaptor_t *start_adaptor(const check_t *check);
flagcxStream_t new_stream(const adaptor_t *adaptor);
void *new_memory(const adaptor_t *adaptor, flagcxMemType_t type);
/* Device memory, from the host's side: check_fill and check_filled. */
void write_pattern(const adaptor_t *adaptor, void *memory, unsigned seed);
void expect_pattern(const adaptor_t *adaptor, void *memory, unsigned seed, const char *name);

/* memory.c */
void copies(const check_t *check);
void fills(const check_t *check);
void nic_memory(const check_t *check);
void ipc_between_processes(const check_t *check);
void ipc_refuses_host_memory(const check_t *check);
void registered_memory(const check_t *check);
void symmetric_window(const check_t *check);

/* streams.c */
void stream_order(const check_t *check);
void blocking_host_function(const check_t *check);
void events_recorded_again(const check_t *check);
void stream_waits_for_event(const check_t *check);
void elapsed_time(const check_t *check);
void stream_values(const check_t *check);
void borrowed_stream(const check_t *check);

#endif

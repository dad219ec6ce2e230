/* A plugin with two entry points: a yaksa driver and a Realm wrapper, both of v1. See FLAW. */
#include <stdlib.h>
#include <string.h>

#include "realm_gex.h"
#include "yaksa_gpudriver.h"

TENON_VISIBLE int entry_calls;
TENON_VISIBLE int segments_bound;

static char gpu_memory[8192];

static bool flawed(const char *name)
{
    const char *flaw = getenv("FLAW");
    return flaw && strcmp(flaw, name) == 0;
}

static void never_called(void)
{
    abort();
}

static void fill_slots(void *first, size_t size)
{
    for (size_t i = 0; i < size / sizeof(void *); i++)
        ((void (**)(void))first)[i] = never_called;
}

static int get_num_devices(int *count)
{
    *count = flawed("negative-count") ? -1 : 1;
    return 0;
}

static int finalize(void)
{
    return 0;
}

static void *gpu_malloc(uintptr_t size, int device)
{
    return device == 0 && size <= sizeof gpu_memory ? gpu_memory : NULL;
}

static void gpu_free(void *memory)
{
    (void)memory;
}

static yaksur_ptr_attr_s classify(const void *address)
{
    size_t known = flawed("knows-no-interior") ? 1 : sizeof gpu_memory;
    if ((uintptr_t)address - (uintptr_t)gpu_memory < known)
        return (yaksur_ptr_attr_s){YAKSUR_PTR_TYPE__GPU, 0};
    return (yaksur_ptr_attr_s){YAKSUR_PTR_TYPE__UNREGISTERED_HOST, -1};
}

static int get_ptr_attr(const void *in, void *out, struct yaksi_info_v1_s *info,
                        yaksur_ptr_attr_s *in_attributes, yaksur_ptr_attr_s *out_attributes)
{
    (void)info;
    *in_attributes = classify(in);
    *out_attributes = classify(out);
    return 0;
}

static int event_record(int device, void **event)
{
    if (!flawed("event-unwritten"))
        *event = &gpu_memory[device];
    return 0;
}

static int event_query(void *event, int *completed)
{
    *completed = event == gpu_memory;
    return 0;
}

TENON_VISIBLE int yaksuri_cuda_init_hook(yaksur_gpudriver_hooks_v1_s **out)
{
    entry_calls++;
    if (flawed("no-devices"))
        return 0;
    yaksur_gpudriver_hooks_v1_s *hooks = malloc(sizeof *hooks);
    if (!hooks)
        return 1;
    fill_slots(hooks, sizeof *hooks);
    hooks->get_num_devices = get_num_devices;
    hooks->finalize = finalize;
    hooks->host_malloc = malloc;
    hooks->host_free = free;
    hooks->gpu_malloc = gpu_malloc;
    hooks->gpu_free = gpu_free;
    hooks->get_ptr_attr = get_ptr_attr;
    hooks->event_record = event_record;
    hooks->event_query = event_query;
    *out = hooks;
    return 0;
}

/* It has no result, where v2's has one. */
static void bind_segment(gex_ep_opaque_t endpoint, gex_segment_opaque_t segment, gex_flags_t flags)
{
    (void)endpoint, (void)segment, (void)flags;
    segments_bound++;
}

TENON_VISIBLE int realm_gex_wrapper_init(gex_wrapper_handle_v1_t *handle)
{
    entry_calls++;
    handle->gex_ep_bind_segment = bind_segment;
    return 0;
}

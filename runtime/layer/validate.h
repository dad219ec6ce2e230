/* The part of validation that lies on the path of every call, and so is inlined. */
#ifndef TENON_VALIDATE_H
#define TENON_VALIDATE_H

#include "capture.h"
#include "objects.h"

#pragma GCC visibility push(hidden)
void tenon_explain_stranger(const tenon_call_t *call, unsigned index, uint64_t value);
void tenon_check_in_flight(const tenon_call_t *call);
void tenon_take_back_poison(const tenon_call_t *call, unsigned index);
void tenon_poison_sizes(tenon_call_t *call);
void tenon_check_sizes(const tenon_call_t *call);
void tenon_check_failure(const tenon_call_t *call, uint64_t result);
void tenon_check_leaks(tenon_tracer_t *tracer);
#pragma GCC visibility pop

/* As a pointer it is not canonical, as a number it is absurd, and no byte of it is a bool. */
#define TENON_POISON 0xdeb7a5c3d5e9f1a7u

static ALWAYS_INLINE void tenon_check_handle(const tenon_call_t *call, const tenon_site_t *site,
                                             unsigned index, uint64_t value)
{
    uint64_t state;
    if (value && !tenon_find_open(&call->tracer->objects, value, site->params[index].kinds, &state))
        tenon_explain_stranger(call, index, value);
}

static ALWAYS_INLINE void tenon_check_handles(const tenon_call_t *call, const tenon_site_t *site,
                                              unsigned index)
{
    const tenon_param_t *param = &site->params[index];
    uint64_t word = call->words[index];
    if (!param->target) {
        tenon_check_handle(call, site, index, word);
        return;
    }
    uint64_t length = tenon_is_address(word) ? tenon_length_of(param, call->words) : 0;
    for (uint64_t i = 0; i < length && i < TENON_MAX_ELEMENTS; i++)
        tenon_check_handle(
            call, site, index,
            tenon_load_word(param->target, tenon_as_address(word + i * param->target->size)));
}

static inline uint64_t tenon_load_bait(const void *address, uint32_t size)
{
    return tenon_load_word(&(tenon_type_t){.form = TENON_UNSIGNED, .size = size}, address);
}

/* By cases, so that each is one instruction. */
static inline void tenon_store_bait(void *address, uint64_t bytes, uint32_t size)
{
    if (size == 8)
        memcpy(address, &bytes, 8);
    else if (size == 4)
        memcpy(address, &(uint32_t){(uint32_t)bytes}, 4);
    else
        *(uint8_t *)address = (uint8_t)bytes;
}

/* An output may be an input under another name, as in f(&x, &x). */
static ALWAYS_INLINE bool tenon_is_also_another_argument(const tenon_call_t *call,
                                                         const tenon_site_t *site, unsigned index)
{
    const uint64_t *words = call->words;
    UNROLLED
    for (tenon_param_set_t set = site->aliases & ~(1ull << index); set; set &= set - 1)
        if (words[tenon_first_param(set)] == words[index])
            return true;
    return false;
}

static ALWAYS_INLINE bool tenon_is_poison(const void *address, uint32_t size)
{
    return (tenon_load_bait(address, size) ^ TENON_POISON) << (64 - 8 * size) == 0;
}

static ALWAYS_INLINE void tenon_poison_outputs(tenon_call_t *call, const tenon_site_t *site)
{
    unsigned poisoned = 0;
    UNROLLED
    for (unsigned i = 0; i < site->bait_count; i++) {
        const tenon_bait_t *bait = &site->baits[i];
        char *output = tenon_as_address(call->words[bait->param]);
        if (!tenon_is_address((uintptr_t)output) ||
            tenon_is_also_another_argument(call, site, bait->param))
            continue;
        uint64_t before = tenon_load_bait(output + bait->offset, bait->size);
        /* A small number in place of a pointer is a mark that the caller left for the callee. */
        if (bait->is_pointer && before && !tenon_is_address(before))
            continue;
        call->saved[i].bytes = before;
        tenon_store_bait(output + bait->offset, TENON_POISON, bait->size);
        if (bait->struct_size)
            call->saved[i].digest = tenon_digest(output, bait->struct_size);
        poisoned |= 1u << i;
    }
    call->poisoned = poisoned;
}

static ALWAYS_INLINE void tenon_check_entry(tenon_call_t *call, const tenon_site_t *site)
{
    UNROLLED
    for (tenon_param_set_t set = site->used; set; set &= set - 1)
        if (!call->subject || !(site->subject >> tenon_first_param(set) & 1))
            tenon_check_handles(call, site, tenon_first_param(set));
    if (site->closed && !site->polled && call->subject && PEEK(call->subject->open_requests))
        tenon_check_in_flight(call);
    tenon_poison_outputs(call, site);
    call->poisoned_sizes = 0;
    if (site->sizes && call->subject && PEEK(call->subject->receives))
        tenon_poison_sizes(call);
}

static ALWAYS_INLINE void tenon_check_return(tenon_call_t *call, const tenon_site_t *site)
{
    UNROLLED
    for (unsigned i = 0; i < site->bait_count; i++) {
        const tenon_bait_t *bait = &site->baits[i];
        const char *output = tenon_as_address(call->words[bait->param]);
        if ((call->poisoned >> i & 1) &&
            UNLIKELY(tenon_is_poison(output + bait->offset, bait->size)))
            tenon_take_back_poison(call, i);
    }
    if (site->sizes && call->poisoned_sizes)
        tenon_check_sizes(call);
    uint64_t result = call->words[tenon_result_index(site)];
    if (UNLIKELY(tenon_is_error(site, result)) && !call->is_injected)
        tenon_check_failure(call, result);
}

#endif

/* The part of validation that lies on the path of every call, and so is inlined. */
#ifndef TENON_VALIDATE_H
#define TENON_VALIDATE_H

#include "capture.h"
#include "objects.h"

#pragma GCC visibility push(hidden)
void tenon_explain_stranger(const tenon_call_t *call, unsigned index, uint64_t value);
void tenon_check_in_flight(const tenon_call_t *call);
void tenon_take_back_poison(const tenon_call_t *call, unsigned index);
void tenon_check_failure(const tenon_call_t *call, uint64_t result);
void tenon_check_leaks(tenon_tracer_t *tracer);
#pragma GCC visibility pop

#define MAX_HANDLES_CHECKED 16

/* As a pointer it is not canonical, as a number it is absurd, and no byte of it is a bool. */
static const uint64_t poison = 0xdeb7a5c3d5e9f1a7u;

static inline void check_handle(const tenon_call_t *call, unsigned index, uint64_t value)
{
    uint64_t state;
    if (value && !find_open(&call->tracer->objects, value, call->site->params[index].kinds, &state))
        tenon_explain_stranger(call, index, value);
}

static inline void check_handles(const tenon_call_t *call, unsigned index)
{
    const tenon_param_t *param = &call->site->params[index];
    uint64_t word = call->words[index];
    if (!param->target) {
        check_handle(call, index, word);
        return;
    }
    uint64_t length = is_address(word) ? length_of(param, call->words) : 0;
    for (uint64_t i = 0; i < length && i < MAX_HANDLES_CHECKED; i++)
        check_handle(call, index,
                     tenon_load_word(param->target, as_address(word + i * param->target->size)));
}

static inline uint64_t load_bait(const void *address, uint32_t size)
{
    return tenon_load_word(&(tenon_type_t){.form = TENON_UNSIGNED, .size = size}, address);
}

/* By cases, so that each is one instruction. */
static inline void store_bait(void *address, uint64_t bytes, uint32_t size)
{
    if (size == 8)
        memcpy(address, &bytes, 8);
    else if (size == 4)
        memcpy(address, &(uint32_t){(uint32_t)bytes}, 4);
    else
        *(uint8_t *)address = (uint8_t)bytes;
}

/* An output may be an input under another name, as in f(&x, &x). */
static inline bool is_also_another_argument(const tenon_call_t *call, unsigned index)
{
    const uint64_t *words = call->words;
    for (tenon_param_set_t set = call->site->aliases & ~(1ull << index); set;
         set = other_params(set))
        if (words[first_param(set)] == words[index])
            return true;
    return false;
}

static inline void poison_outputs(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    unsigned poisoned = 0;
    for (unsigned i = 0; i < site->bait_count; i++) {
        const tenon_bait_t *bait = &site->baits[i];
        char *output = as_address(call->words[bait->param]);
        if (!is_address((uintptr_t)output) || is_also_another_argument(call, bait->param))
            continue;
        uint64_t before = load_bait(output + bait->offset, bait->size);
        /* A small number in place of a pointer is a mark that the caller left for the callee. */
        if (bait->is_pointer && before && !is_address(before))
            continue;
        call->saved[i].bytes = before;
        store_bait(output + bait->offset, poison, bait->size);
        if (UNLIKELY(bait->struct_size))
            call->saved[i].digest = tenon_digest(output, bait->struct_size);
        poisoned |= 1u << i;
    }
    call->poisoned = poisoned;
}

static ALWAYS_INLINE void check_entry(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    tenon_param_set_t unchecked = call->subject ? site->used & ~site->subject : site->used;
    for (; unchecked; unchecked = other_params(unchecked))
        check_handles(call, first_param(unchecked));
    if (site->closed && call->subject && PEEK(call->subject->is_owner))
        tenon_check_in_flight(call);
    poison_outputs(call);
}

static ALWAYS_INLINE void check_return(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    for (unsigned set = call->poisoned; set; set &= set - 1) {
        const tenon_bait_t *bait = &site->baits[first_param(set)];
        uint64_t found = load_bait(as_address(call->words[bait->param] + bait->offset), bait->size);
        if (UNLIKELY((found ^ poison) << (64 - 8 * bait->size) == 0))
            tenon_take_back_poison(call, first_param(set));
    }
    uint64_t result = call->words[result_index(site)];
    if (UNLIKELY(tenon_is_error(site, result)) && !call->is_injected)
        tenon_check_failure(call, result);
}

#endif

/* Copies the memory behind pointer arguments into a record. */
#ifndef TENON_CAPTURE_H
#define TENON_CAPTURE_H

#include "state.h"

#pragma GCC visibility push(hidden)

#define TENON_MAX_ELEMENTS 16
#define TENON_MAX_CAPTURE 512

uint64_t tenon_digest(const void *bytes, size_t size);

/*
 * For structs, strings, and memory that may not be readable. Up to `limit`, if that is given, the
 * capture grows by the strings that a struct points to.
 */
void tenon_fill_with_care(tenon_capture_t *capture, const tenon_param_t *param,
                          const uint64_t *words, const char *limit);

static ALWAYS_INLINE void tenon_fill(tenon_capture_t *capture, const tenon_param_t *param,
                                     const uint64_t *words, unsigned index, const char *limit)
{
    uint64_t word = words[index];
    if (UNLIKELY(!tenon_is_address(word)))
        return;
    const tenon_type_t *type = param->target;
    if ((param->roles & TENON_GUESSED) || type->form == TENON_STRUCT || type->form == TENON_CHAR) {
        tenon_fill_with_care(capture, param, words, limit);
        return;
    }
    if (LIKELY(capture->size == type->size))
        memcpy(capture->data, tenon_as_address(word), type->size);
    else
        memcpy(capture->data, tenon_as_address(word), capture->size);
    RELEASE(capture->is_filled, true);
}

static ALWAYS_INLINE uint64_t tenon_elements_of(const tenon_call_t *call, const tenon_site_t *site,
                                                unsigned index)
{
    const tenon_param_t *param = &site->params[index];
    if (param->length_in || param->length)
        return tenon_length_of(param, call->words);
    if (param->target->form == TENON_CHAR)
        return UINT32_MAX;
    if (!(site->sizes >> index & 1))
        return 1;
    tenon_object_t *request = call->subject;
    return LIKELY(request && !PEEK(request->is_shared)) ? PEEK(request->messages) : 1;
}

static inline char *tenon_end_of(tenon_capture_t *capture)
{
    return (char *)capture->data + capture->room;
}

/*
 * Lays out a capture for each input, which it fills, or an empty one for each output. It leaves out
 * what would pass `limit`, and gives the end of the rest.
 */
static ALWAYS_INLINE char *tenon_add_captures(const tenon_call_t *call, const tenon_site_t *site,
                                              bool is_output, char *at, const char *limit)
{
    UNROLLED
    for (tenon_param_set_t set = is_output ? site->written : site->read; set; set &= set - 1) {
        unsigned index = tenon_first_param(set);
        const tenon_param_t *param = &site->params[index];
        uint64_t most = param->target->form == TENON_CHAR ? TENON_MAX_STRING : TENON_MAX_ELEMENTS;
        uint64_t wanted = tenon_elements_of(call, site, index);
        uint64_t size = (wanted < most ? wanted : most) * param->target->size;
        bool is_cut = wanted > most || size > TENON_MAX_CAPTURE;
        size = size < TENON_MAX_CAPTURE ? size : TENON_MAX_CAPTURE;
        uint16_t room = (uint16_t)((size + 7) & ~7u);
        if ((size_t)(limit - at) < sizeof(tenon_capture_t) + room)
            continue;
        tenon_capture_t *capture = (void *)at;
        *capture = (tenon_capture_t){.room = room,
                                     .size = (uint16_t)size,
                                     .param = (uint8_t)index,
                                     .is_output = is_output,
                                     .is_cut = is_cut};
        if (!is_output)
            tenon_fill(capture, param, call->words, index, limit);
        at += sizeof *capture + (param->target->form == TENON_STRUCT ? capture->room : room);
    }
    return at;
}

/* Fills the captures of the outputs in `meant`. */
static ALWAYS_INLINE void tenon_fill_outputs(const tenon_call_t *call, const tenon_site_t *site,
                                             tenon_param_set_t meant)
{
    const char *end = (char *)call->record + call->record->size;
    tenon_capture_t *capture = call->outputs;
    UNROLLED
    for (tenon_param_set_t set = site->written; set; set &= set - 1) {
        unsigned index = tenon_first_param(set);
        if (UNLIKELY((char *)capture >= end || capture->param != index))
            continue;
        if ((meant >> index & 1) && LIKELY(capture->size))
            tenon_fill(capture, &site->params[index], call->words, index, NULL);
        capture = (void *)tenon_end_of(capture);
    }
}

#pragma GCC visibility pop

#endif

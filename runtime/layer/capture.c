/* Copies the memory behind pointer arguments into a record. */
#include "tracer.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_ELEMENTS 16
#define MAX_STRING 128
#define MAX_CAPTURE 512
#define SMALLEST_PAGE 4096

uint64_t tenon_digest(const void *bytes, size_t size)
{
    uint64_t digest = 0xcbf29ce484222325u; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3u;
    return digest;
}

/* Has the kernel do the reading, so that a wild or device address gives 0 bytes and no signal. */
static size_t copy_if_mapped(void *to, uint64_t address, size_t size)
{
    size_t in_first_page = SMALLEST_PAGE - address % SMALLEST_PAGE;
    if (in_first_page > size)
        in_first_page = size;
    struct iovec local = {to, size};
    struct iovec remote[] = {{as_address(address), in_first_page},
                             {as_address(address + in_first_page), size - in_first_page}};
    int saved_errno = errno;
    long copied = syscall(SYS_process_vm_readv, getpid(), &local, 1L, remote, 2L, 0L);
    errno = saved_errno;
    return copied > 0 ? (size_t)copied : 0;
}

static COLD void fill_guessed(tenon_capture_t *capture, const tenon_param_t *param, uint64_t word)
{
    size_t size = copy_if_mapped(capture->data, word, capture->size);
    capture->is_filled = size > 0;
    capture->is_cut |= size < capture->size;
    char *end = param->target->form == TENON_CHAR ? memchr(capture->data, 0, size) : NULL;
    if (end) {
        /* What lies past the string is none of the trace's business. */
        size_t length = (size_t)(end - (char *)capture->data);
        memset(end, 0, size - length);
        capture->is_cut = false;
    }
    if (size < capture->size)
        memset((char *)capture->data + size, 0, capture->size - size);
}

static inline void fill(tenon_capture_t *capture, const tenon_param_t *param, uint64_t word)
{
    if (!is_address(word))
        return;
    if (UNLIKELY(param->roles & TENON_GUESSED)) {
        fill_guessed(capture, param, word);
        return;
    }
    if (capture->size == 8)
        memcpy(capture->data, as_address(word), 8);
    else if (capture->size == 4)
        memcpy(capture->data, as_address(word), 4);
    else
        memcpy(capture->data, as_address(word), capture->size);
    RELEASE(capture->is_filled, true);
}

static inline uint64_t elements_of(const tenon_call_t *call, const tenon_param_t *param)
{
    if (param->length_in || param->length)
        return length_of(param, call->words);
    if (param->target->form == TENON_CHAR)
        return UINT32_MAX;
    if (!(param->roles & TENON_BYTES) || !call->plan->polled)
        return 1;
    /* A poll gives a byte count for each message of its request. */
    tenon_object_t *request = call->subject;
    return request && !PEEK(request->is_shared) ? PEEK(request->messages) : 1;
}

/* Lays out an empty capture at `at`, or gives NULL if it does not fit. */
static inline tenon_capture_t *lay_out(const tenon_call_t *call, unsigned index, bool is_output,
                                       char *at, const char *limit)
{
    const tenon_param_t *param = &call->plan->site.params[index];
    uint64_t most = param->target->form == TENON_CHAR ? MAX_STRING : MAX_ELEMENTS;
    uint64_t wanted = elements_of(call, param);
    uint64_t size = (wanted < most ? wanted : most) * param->target->size;
    bool is_cut = wanted > most || size > MAX_CAPTURE;
    if (size > MAX_CAPTURE)
        size = MAX_CAPTURE;
    uint16_t room = (uint16_t)((size + 7) & ~7u);
    if ((size_t)(limit - at) < sizeof(tenon_capture_t) + room)
        return NULL;
    tenon_capture_t *capture = (tenon_capture_t *)at;
    *capture = (tenon_capture_t){.room = room,
                                 .size = (uint16_t)size,
                                 .param = (uint8_t)index,
                                 .is_output = is_output,
                                 .is_cut = is_cut};
    return capture;
}

static inline char *end_of(tenon_capture_t *capture)
{
    return (char *)capture->data + capture->room;
}

char *tenon_capture_inputs(const tenon_call_t *call, char *at, const char *limit)
{
    for (param_set_t set = call->plan->read; set; set = other_params(set)) {
        unsigned index = first_param(set);
        tenon_capture_t *capture = lay_out(call, index, false, at, limit);
        if (!capture)
            continue;
        fill(capture, &call->plan->site.params[index], call->words[index]);
        at = end_of(capture);
    }
    return at;
}

char *tenon_reserve_outputs(const tenon_call_t *call, char *at, const char *limit)
{
    for (param_set_t set = call->plan->written; set; set = other_params(set)) {
        tenon_capture_t *capture = lay_out(call, first_param(set), true, at, limit);
        if (capture)
            at = end_of(capture);
    }
    return at;
}

void tenon_capture_outputs(const tenon_call_t *call)
{
    const tenon_plan_t *plan = call->plan;
    /* A poll's other outputs mean nothing until it is done. */
    param_set_t meant = plan->written;
    if (plan->done && value_of(call, first_param(plan->done)) == 0)
        meant = plan->done;
    else if (tenon_is_busy(&plan->site, call->words[plan->result]))
        return;

    const char *end = (char *)call->record + call->record->size;
    for (tenon_capture_t *it = call->outputs; (char *)it < end; it = (void *)end_of(it))
        if ((meant >> it->param & 1) && it->size)
            fill(it, &plan->site.params[it->param], call->words[it->param]);
}

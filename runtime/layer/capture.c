#include "capture.h"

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

/* Only what the description shows: no hidden field, no padding, and nothing past a string's end. */
static void copy_shown(char *to, const char *from, const tenon_type_t *type, size_t size)
{
    if (type->form != TENON_STRUCT || type->item_count == 0) {
        memcpy(to, from, type->form == TENON_CHAR ? strnlen(from, size) : size);
        return;
    }
    for (size_t start = 0; start < size; start += type->size) {
        for (const tenon_item_t *it = type->items; it < type->items + type->item_count; it++) {
            size_t at = start + (size_t)it->value;
            if (!it->is_hidden && at < size)
                copy_shown(to + at, from + at, it->type,
                           it->size < size - at ? it->size : size - at);
        }
    }
}

static void fill(tenon_capture_t *capture, const tenon_param_t *param, uint64_t word)
{
    if (!is_address(word))
        return;
    char copy[MAX_CAPTURE];
    const char *from = as_address(word);
    size_t size = capture->size;
    if (param->roles & TENON_GUESSED) {
        size = copy_if_mapped(copy, word, size);
        from = copy;
        bool ends = param->target->form == TENON_CHAR && memchr(copy, 0, size);
        capture->is_cut = !ends && (capture->is_cut || size < capture->size);
    }
    memset(capture->data, 0, capture->room);
    copy_shown((char *)capture->data, from, param->target, size);
    RELEASE(capture->is_filled, size > 0 || capture->size == 0);
}

static inline uint64_t elements_of(const tenon_call_t *call, const tenon_param_t *param)
{
    if (param->length_in || param->length)
        return length_of(param, call->words);
    if (param->target->form == TENON_CHAR)
        return UINT32_MAX;
    if (!(param->roles & TENON_BYTES) || !call->site->polled)
        return 1;
    /* A poll gives a byte count for each message of its request. */
    tenon_object_t *request = call->subject;
    return request && !PEEK(request->is_shared) ? PEEK(request->messages) : 1;
}

/* Lays out an empty capture at `at`, or gives NULL if it does not fit. */
static inline tenon_capture_t *lay_out(const tenon_call_t *call, unsigned index, bool is_output,
                                       char *at, const char *limit)
{
    const tenon_param_t *param = &call->site->params[index];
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
    for (tenon_param_set_t set = call->site->read; set; set = other_params(set)) {
        unsigned index = first_param(set);
        tenon_capture_t *capture = lay_out(call, index, false, at, limit);
        if (!capture)
            continue;
        fill(capture, &call->site->params[index], call->words[index]);
        at = end_of(capture);
    }
    return at;
}

char *tenon_reserve_outputs(const tenon_call_t *call, char *at, const char *limit)
{
    for (tenon_param_set_t set = call->site->written; set; set = other_params(set)) {
        tenon_capture_t *capture = lay_out(call, first_param(set), true, at, limit);
        if (capture)
            at = end_of(capture);
    }
    return at;
}

void tenon_capture_outputs(const tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    /* A poll's other outputs mean nothing until it is done. */
    tenon_param_set_t meant = site->written;
    if (site->done && value_of(call, first_param(site->done)) == 0)
        meant = site->done;
    else if (tenon_is_busy(site, call->words[result_index(site)]))
        return;

    const char *end = (char *)call->record + call->record->size;
    for (tenon_capture_t *it = call->outputs; (char *)it < end; it = (void *)end_of(it))
        if ((meant >> it->param & 1) && it->size)
            fill(it, &site->params[it->param], call->words[it->param]);
}

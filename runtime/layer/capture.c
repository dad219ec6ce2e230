#include "capture.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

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
    struct iovec remote[] = {{tenon_as_address(address), in_first_page},
                             {tenon_as_address(address + in_first_page), size - in_first_page}};
    int saved_errno = errno;
    long copied = syscall(SYS_process_vm_readv, getpid(), &local, 1L, remote, 2L, 0L);
    errno = saved_errno;
    return copied > 0 ? (size_t)copied : 0;
}

typedef struct {
    tenon_capture_t *capture;
    const char *limit;
    bool is_guessed;
} filler_t;

/* Appends the string to the capture, and puts its offset in `field`. If it cannot, the address
 * stays. */
static void follow(const filler_t *filler, char *field)
{
    tenon_capture_t *capture = filler->capture;
    char *to = tenon_end_of(capture);
    uint64_t address = tenon_word_at(field);
    if (!tenon_is_address(address) || !filler->limit || filler->limit - to < TENON_MAX_STRING + 8)
        return;
    char copy[TENON_MAX_STRING];
    const char *from = tenon_as_address(address);
    size_t most = TENON_MAX_STRING;
    if (filler->is_guessed) {
        most = copy_if_mapped(copy, address, sizeof copy);
        from = copy;
    }
    if (!most)
        return;
    size_t length = strnlen(from, most);
    size_t room = (length + 8) & ~(size_t)7;
    memset(to + room - 8, 0, 8);
    memcpy(to, from, length);
    memcpy(field, &(uint64_t){capture->room}, sizeof(uint64_t));
    capture->room = (uint16_t)(capture->room + room);
}

static inline void copy_plain(char *to, const char *from, const tenon_type_t *type, size_t size)
{
    if (UNLIKELY(type->form == TENON_CHAR))
        memcpy(to, from, strnlen(from, size));
    else if (LIKELY(size == 8))
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size == 1)
        *to = *from;
    else
        memcpy(to, from, size);
}

static inline bool has_fields(const tenon_type_t *type)
{
    return type->form == TENON_STRUCT && type->item_count;
}

/*
 * Copies an array of structs, but only what the description shows: no hidden field, no arm that is
 * not in use, no padding, and nothing past a string's end.
 */
static void copy_fields(const filler_t *filler, char *to, const char *from,
                        const tenon_type_t *type, size_t size, uint64_t outer)
{
    const tenon_item_t *end = type->items + type->item_count;
    for (size_t start = 0; start < size; start += type->size) {
        bool has_arm = false;
        for (const tenon_item_t *it = type->items; it < end; it++) {
            if (it->is_arm && has_arm)
                continue;
            uint64_t tag = tenon_tag_for(type, it, from + start, size - start, outer);
            if (it->is_arm && !(has_arm = tenon_is_in_use(it, tag)))
                continue;
            size_t at = start + (size_t)it->value;
            if (UNLIKELY(it->is_hidden || at >= size))
                continue;
            size_t part = it->size < size - at ? it->size : size - at;
            if (UNLIKELY(has_fields(it->type)))
                copy_fields(filler, to + at, from + at, it->type, part, tag);
            else
                copy_plain(to + at, from + at, it->type, part);
            if (it->is_followed && part == sizeof(char *))
                follow(filler, to + at);
        }
    }
}

void tenon_fill_with_care(tenon_capture_t *capture, const tenon_param_t *param,
                          const uint64_t *words, const char *limit)
{
    char copy[TENON_MAX_CAPTURE];
    const char *from = tenon_as_address(words[capture->param]);
    size_t size = capture->size;
    filler_t filler = {capture, limit, param->roles & TENON_GUESSED};
    if (filler.is_guessed) {
        size = copy_if_mapped(copy, (uintptr_t)from, size);
        from = copy;
        bool ends = param->target->form == TENON_CHAR && memchr(copy, 0, size);
        capture->is_cut = !ends && (capture->is_cut || size < capture->size);
    }
    memset(capture->data, 0, capture->room);
    if (has_fields(param->target))
        copy_fields(&filler, (char *)capture->data, from, param->target, size,
                    param->tag_in ? words[param->tag_in - 1] : 0);
    else
        copy_plain((char *)capture->data, from, param->target, size);
    RELEASE(capture->is_filled, size > 0 || capture->size == 0);
}

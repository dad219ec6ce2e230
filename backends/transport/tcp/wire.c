#include "backends/transport/tcp/wire.h"

#include <endian.h>
#include <string.h>

enum {
    CACHE_LINE = 64,
    PADDED_FROM = 4096,
};

static void store_word(uint8_t *header, size_t index, uint64_t word)
{
    word = htole64(word);
    memcpy(header + index * sizeof word, &word, sizeof word);
}

static uint64_t load_word(const uint8_t *header, size_t index)
{
    uint64_t word;
    memcpy(&word, header + index * sizeof word, sizeof word);
    return le64toh(word);
}

static bool has_target(frame_type_t type)
{
    return type == FRAME_PUT || type == FRAME_GET || type == FRAME_SIGNAL;
}

static size_t unpadded_length(frame_type_t type)
{
    return has_target(type) ? LONG_HEADER_BYTES : SHORT_HEADER_BYTES;
}

static size_t largest_size(frame_type_t type)
{
    switch (type) {
    case FRAME_MESSAGE:
    case FRAME_PUT:
    case FRAME_GET:
    case FRAME_ANSWER:
        return TRANSPORT_MAX_BYTES;
    case FRAME_PACKET:
        return TRANSPORT_MAX_PACKET;
    case FRAME_OFFERS:
        return OFFER_WINDOW * sizeof(uint32_t);
    default:
        return 0;
    }
}

/*
 * The kernel copies a frame to the start of a page, so the header's length is the distance between
 * the payload's places in the two pages. Processors copy best when that is a whole number of cache
 * lines, and some are several times slower when it is less than one.
 */
void frame_pad(frame_t *frame, const void *payload)
{
    if (frame->size >= PADDED_FROM)
        frame->padding =
            (uint8_t)(CACHE_LINE + (uintptr_t)payload % CACHE_LINE - unpadded_length(frame->type));
}

size_t frame_encode(const frame_t *frame, uint8_t header[MAX_HEADER_BYTES])
{
    store_word(header, 0, (uint64_t)frame->size << 32 | frame->padding << 16 | frame->type);
    store_word(header, 1, frame->value);
    if (has_target(frame->type)) {
        store_word(header, 2, frame->address);
        store_word(header, 3, frame->key.words[0]);
        store_word(header, 4, frame->key.words[1]);
    }
    size_t length = unpadded_length(frame->type);
    if (frame->padding > 0)
        memset(header + length, 0, frame->padding);
    return length + frame->padding;
}

int frame_decode(const uint8_t *bytes, size_t available, frame_t *frame)
{
    if (available < SHORT_HEADER_BYTES)
        return 0;
    uint64_t first = load_word(bytes, 0);
    uint16_t type = (uint16_t)first, padding = (uint16_t)(first >> 16);
    uint32_t size = (uint32_t)(first >> 32);
    size_t length = unpadded_length(type) + padding;
    if (type < FRAME_MESSAGE || type > FRAME_OFFERS || size > largest_size(type) ||
        length > MAX_HEADER_BYTES)
        return -1;
    if (available < length)
        return 0;

    *frame = (frame_t){
        .type = type, .padding = (uint8_t)padding, .size = size, .value = load_word(bytes, 1)};
    if (has_target(frame->type)) {
        frame->address = load_word(bytes, 2);
        frame->key = (transport_key_t){{load_word(bytes, 3), load_word(bytes, 4)}};
    }
    return (int)length;
}

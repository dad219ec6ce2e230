#include "backends/transport/tcp/wire.h"

#include <endian.h>
#include <string.h>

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

static size_t largest_size(frame_type_t type)
{
    switch (type) {
    case FRAME_PACKET:
        return TRANSPORT_MAX_PACKET;
    case FRAME_SIGNAL:
    case FRAME_ACK:
    case FRAME_FAILURE:
        return 0;
    default:
        return TRANSPORT_MAX_BYTES;
    }
}

size_t frame_encode(const frame_t *frame, uint8_t header[LONG_HEADER_BYTES])
{
    store_word(header, 0, (uint64_t)frame->size << 32 | frame->type);
    store_word(header, 1, frame->value);
    if (!has_target(frame->type))
        return SHORT_HEADER_BYTES;
    store_word(header, 2, frame->address);
    store_word(header, 3, frame->key.words[0]);
    store_word(header, 4, frame->key.words[1]);
    return LONG_HEADER_BYTES;
}

int frame_decode(const uint8_t *bytes, size_t available, frame_t *frame)
{
    if (available < SHORT_HEADER_BYTES)
        return 0;
    uint32_t type = (uint32_t)load_word(bytes, 0);
    uint32_t size = (uint32_t)(load_word(bytes, 0) >> 32);
    if (type < FRAME_MESSAGE || type > FRAME_FAILURE || size > largest_size(type))
        return -1;

    *frame = (frame_t){.type = type, .size = size, .value = load_word(bytes, 1)};
    if (!has_target(frame->type))
        return SHORT_HEADER_BYTES;
    if (available < LONG_HEADER_BYTES)
        return 0;
    frame->address = load_word(bytes, 2);
    frame->key = (transport_key_t){{load_word(bytes, 3), load_word(bytes, 4)}};
    return LONG_HEADER_BYTES;
}

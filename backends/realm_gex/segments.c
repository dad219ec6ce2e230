#include "backends/realm_gex/segments.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>

#include "backends/realm_gex/collectives.h"
#include "backends/realm_gex/memory.h"
#include "backends/realm_gex/network.h"

/* The windows of all ranks, in order of rank and then of endpoint. */
typedef struct directory {
    struct directory *previous; /* kept, since another thread may be reading it */
    window_t *windows;
    uint32_t first_window[]; /* by rank, with one more for the end */
} directory_t;

static endpoint_t endpoints[MAX_ENDPOINTS];
static atomic_uint endpoint_count = 1;
static _Atomic(segment_t *) segments;
static _Atomic(directory_t *) directory;

endpoint_t *endpoint_zero(void)
{
    return &endpoints[0];
}

endpoint_t *endpoint_create(uint16_t *index)
{
    unsigned count = endpoint_count;
    do {
        if (count == MAX_ENDPOINTS)
            return NULL;
    } while (!atomic_compare_exchange_weak(&endpoint_count, &count, count + 1));
    *index = (uint16_t)count;
    return &endpoints[count];
}

bool endpoint_bind(endpoint_t *endpoint, const segment_t *segment)
{
    const segment_t *none = NULL;
    return atomic_compare_exchange_strong(&endpoint->segment, &none, segment);
}

segment_t *segment_create(void *data, size_t size, const gpu_t *gpu)
{
    const transport_range_t range = {data, size, TRANSPORT_MEMORY_HOST, .remote = true};
    transport_region_t *region =
        gpu ? gpu_register(gpu, data, size) : transport_register(NETWORK_DEVICE, &range);
    if (!region)
        return NULL;

    segment_t *segment = allocate(sizeof *segment);
    *segment = (segment_t){
        .next = segments,
        .window = {(uintptr_t)data, size, transport_key(region)},
        .region = region,
        .on_gpu = gpu != NULL,
    };
    while (!atomic_compare_exchange_weak(&segments, &segment->next, segment)) {
    }
    return segment;
}

segment_t *segment_attach(size_t size, void **base)
{
    *base = mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*base == MAP_FAILED)
        ranks_abort("cannot allocate a segment of %zu bytes: %s", size, strerror(errno));
    segment_t *segment = segment_create(*base, size, NULL);
    if (!segment)
        ranks_abort("cannot register a segment of %zu bytes", size);
    if (!endpoint_bind(endpoint_zero(), segment))
        ranks_abort("endpoint 0 has a segment already");
    segments_publish();
    return segment;
}

void segments_publish(void)
{
    window_t mine[MAX_ENDPOINTS];
    unsigned count = endpoint_count;
    for (unsigned i = 0; i < count; i++) {
        const segment_t *segment = endpoints[i].segment;
        mine[i] = segment ? segment->window : (window_t){0};
    }

    size_t ranks = ranks_count();
    int my_size = (int)(count * sizeof *mine);
    int *sizes = allocate(2 * ranks * sizeof *sizes);
    int *offsets = sizes + ranks;
    collective_allgather(&my_size, sizes, sizeof my_size);

    directory_t *fresh = allocate(sizeof *fresh + (ranks + 1) * sizeof *fresh->first_window);
    size_t total = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        fresh->first_window[rank] = (uint32_t)(total / sizeof *mine);
        offsets[rank] = (int)total;
        total += (size_t)sizes[rank];
        if (total > INT_MAX)
            ranks_abort("the job has too many endpoints");
    }
    fresh->first_window[ranks] = (uint32_t)(total / sizeof *mine);
    fresh->windows = allocate(total);
    collective_allgatherv(mine, fresh->windows, sizes, offsets);
    free(sizes);

    fresh->previous = directory;
    directory = fresh;
    /* A rank that returned sooner could ask for a reverse get that this one cannot do yet. */
    collective_barrier();
}

static bool holds(const window_t *window, uint64_t address, size_t size)
{
    return address >= window->base && size <= window->size &&
           address - window->base <= window->size - size;
}

const segment_t *segment_holding(uint64_t address, size_t size)
{
    const segment_t *segment = segments;
    while (segment && !holds(&segment->window, address, size))
        segment = segment->next;
    return segment;
}

transport_key_t segment_key(uint32_t rank, uint16_t endpoint, uint64_t address, size_t size)
{
    const directory_t *known = directory;
    if (!known || rank >= ranks_count() ||
        endpoint >= known->first_window[rank + 1] - known->first_window[rank])
        ranks_abort("rank %u has published no endpoint %u", rank, endpoint);

    const window_t *window = &known->windows[known->first_window[rank] + endpoint];
    if (!holds(window, address, size))
        ranks_abort("%zu bytes at %#" PRIx64 " are outside the segment of rank %u, endpoint %u, "
                    "which has %" PRIu64 " bytes at %#" PRIx64,
                    size, address, rank, endpoint, window->size, window->base);
    return window->key;
}

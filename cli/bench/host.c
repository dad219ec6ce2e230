#include "cli/bench/bench.h"

void host_check(const char *plugin, const char *slot, ncclResult_t result)
{
    if (result != ncclSuccess)
        peers_fail("%s: %s gave %s", plugin, slot, nccl_result_name(result));
}

void host_check_device(const char *plugin, int device, int count)
{
    if (device >= count)
        peers_fail("%s has no device %d: it reports %d", plugin, device, count);
}

size_t host_offset(const bench_memory_t *memory, size_t size, size_t number)
{
    return size == 0 ? 0 : number % BENCH_WINDOW % (memory->size / size) * size;
}

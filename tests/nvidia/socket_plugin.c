/*
 * NVIDIA's own socket transport, as a plugin. NCCL keeps it in a table with the layout of that
 * release's newest plugin version, under a local symbol that these builds have not stripped.
 *
 * The build defines TABLE_SYMBOL, TABLE_SIZE, NCCL_LIBRARY and, for a release that links the CUDA
 * runtime dynamically, CUDART_STAND_IN. TENON_NCCL_V<N> names another library of the same version.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tests/nvidia/symbols.h"

__attribute__((visibility("default"))) void *TABLE_SYMBOL[TABLE_SIZE / sizeof(void *)];

static int get_device(int *device)
{
    *device = 0;
    return 0;
}

/* The transport's one CUDA call has to succeed. */
static void *replace_cuda(const char *name)
{
    return strcmp(name, "cudaGetDevice") == 0 ? (void *)get_device : NULL;
}

__attribute__((constructor)) static void export_table(void)
{
    setenv("NCCL_SOCKET_IFNAME", "=lo", 0);
    const char *path = getenv(OVERRIDE_VARIABLE);
    if (!path)
        path = NCCL_LIBRARY;

#ifdef CUDART_STAND_IN
    library_load(CUDART_STAND_IN);
#endif
    void *nccl = library_load(path);
    library_redirect(nccl, "cudaGetDevice", replace_cuda);

    local_symbol_t table = library_symbol(nccl, "ncclNetSocket");
    if (table.size != TABLE_SIZE)
        errx(EXIT_FAILURE, "the socket transport of %s is of another version", path);
    memcpy(TABLE_SYMBOL, table.address, TABLE_SIZE);
}

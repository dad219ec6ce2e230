/*
 * NVIDIA's own socket transport, as a plugin. NCCL keeps it in a table with the layout of that
 * release's newest plugin version, under a local symbol that these builds have not stripped.
 *
 * The build defines TABLE_SYMBOL, TABLE_SIZE, NCCL_LIBRARY and, for a release that links the CUDA
 * runtime dynamically, CUDART_STAND_IN. TENON_NCCL_V<N> names another library of the same version.
 */
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/binary.h"

__attribute__((visibility("default"))) void *TABLE_SYMBOL[TABLE_SIZE / sizeof(void *)];

static char *load(const char *path)
{
    struct link_map *map = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        errx(EXIT_FAILURE, "%s", dlerror());
    return (char *)map->l_addr; // NOLINT(performance-no-int-to-ptr)
}

static GElf_Sym find_local(const char *path, const char *name)
{
    binary_t binary;
    if (!binary_open(&binary, path))
        errx(EXIT_FAILURE, "cannot read %s", path);
    symbol_cursor_t cursor = binary_symbols(binary.elf, SHT_SYMTAB);
    while (symbol_next(&cursor)) {
        if (strcmp(cursor.name, name) == 0) {
            binary_close(&binary);
            return cursor.symbol;
        }
    }
    errx(EXIT_FAILURE, "%s has no symbol %s", path, name);
}

#ifndef CUDART_STAND_IN
/* The transport's one CUDA call has to succeed. This changes our own mapping, not the file. */
static void answer_device_0(char *cuda_get_device)
{
    static const unsigned char code[] = {
        0xc7, 0x07, 0, 0, 0, 0, /* movl $0, (%rdi) */
        0x31, 0xc0,             /* xorl %eax, %eax */
        0xc3,                   /* ret */
    };
    size_t into_page = (uintptr_t)cuda_get_device % (size_t)getpagesize();
    char *page = cuda_get_device - into_page;
    if (mprotect(page, into_page + sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        err(EXIT_FAILURE, "mprotect");
    memcpy(cuda_get_device, code, sizeof code);
    mprotect(page, into_page + sizeof code, PROT_READ | PROT_EXEC);
}
#endif

__attribute__((constructor)) static void export_table(void)
{
    setenv("NCCL_SOCKET_IFNAME", "=lo", 0);
    const char *path = getenv(OVERRIDE_VARIABLE);
    if (!path)
        path = NCCL_LIBRARY;

#ifdef CUDART_STAND_IN
    load(CUDART_STAND_IN);
    char *base = load(path);
#else
    char *base = load(path);
    answer_device_0(base + find_local(path, "cudaGetDevice").st_value);
#endif

    GElf_Sym table = find_local(path, "ncclNetSocket");
    if (table.st_size != TABLE_SIZE)
        errx(EXIT_FAILURE, "the socket transport of %s is of another version", path);
    memcpy(TABLE_SYMBOL, base + table.st_value, TABLE_SIZE);
}

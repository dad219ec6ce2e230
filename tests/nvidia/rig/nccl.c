#include "tests/nvidia/rig/nccl.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

#include "tests/nvidia/rig/kernel.h"
#include "tests/nvidia/symbols.h"

nccl_t nccl;

/* The caller's environment overrides these. */
static const char *const settings[][2] = {
    {"NCCL_DEBUG", "WARN"},
    {"NCCL_SOCKET_IFNAME", "=lo"},
    {"NCCL_TOPO_FILE", TOPOLOGY},
    {"NCCL_RAS_ENABLE", "0"},
    {"NCCL_MIN_NCHANNELS", "2"},
    {"NCCL_MAX_NCHANNELS", "2"},
    {"NCCL_NCHANNELS_PER_NET_PEER", "2"},
    {"STAND_IN_DEVICES", "1"},

    /* What the stand-ins cannot do. */
    {"NCCL_CUMEM_ENABLE", "0"},
    {"NCCL_CUMEM_HOST_ENABLE", "0"},
    {"NCCL_PROTO", "^LL128"},
    {"NCCL_PAT_ENABLE", "0"},
    {"NCCL_ALLGATHERV_ENABLE", "0"},
};

static void *exported(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        errx(EXIT_FAILURE, "%s", dlerror());
    return function;
}

static void bind_functions(void *library)
{
#define BIND(name) .name = exported(library, "nccl" #name)
    nccl = (nccl_t){
        BIND(GetErrorString), BIND(GetUniqueId),  BIND(CommInitRank),      BIND(CommSplit),
        BIND(CommCount),      BIND(CommUserRank), BIND(CommGetAsyncError), BIND(CommDestroy),
        BIND(CommAbort),      BIND(GroupStart),   BIND(GroupEnd),          BIND(Send),
        BIND(Recv),           BIND(AllReduce),    BIND(ReduceScatter),     BIND(Reduce),
        BIND(Broadcast),      BIND(AllGather),
    };
#undef BIND
}

/* This program exports the stand-in for CUDA. */
static void *stand_in(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

static int refuse_init(void)
{
    return 3; /* ncclInternalError */
}

/* In every version of the net table, init follows the name. */
static void disable_transport(void *library, const char *table)
{
    void **slots = library_symbol(library, table).address;
    slots[1] = (void *)refuse_init;
}

void nccl_load(const char *path, const char *net)
{
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        setenv(settings[i][0], settings[i][1], false);

    library_load(NVML_STAND_IN); /* NCCL's dlopen then finds it by its soname */
    void *library = library_load(path);
    int release = 0;
    ((int (*)(int *))exported(library, "ncclGetVersion"))(&release);
    if (!kernel_knows(release))
        errx(2, "%s is NCCL %d: only the kernels of 2.29.3 and 2.32.3 are known", path, release);

    bind_functions(library);
    library_redirect(library, "cuda", stand_in);
    local_symbol_t functions = library_symbol(library, "ncclDevFuncRowToId");
    kernel_prepare(release, functions.address, functions.size / sizeof(int));
    if (net) {
        setenv("NCCL_NET_PLUGIN", net, true);
        disable_transport(library, "ncclNetIb");
        disable_transport(library, "ncclNetSocket");
    }
}

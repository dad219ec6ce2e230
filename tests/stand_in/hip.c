/* What only HIP has. By default it is ROCm 7.1, with that release's traps, on a gfx90a. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stand_in/vendor.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const int queues_per_priority = 4;

static const char *architecture(void)
{
    return settings()->architecture ?: "gfx90a";
}

/* The image is Clang's offload bundle: a list of targets, such as hipv4-amdgcn-amd-amdhsa--gfx90a.
 */
bool image_fits(const void *image)
{
    static const char magic[] = "__CLANG_OFFLOAD_BUNDLE__";
    const char *gpu = architecture(), *at = image;
    uint64_t count = 0;
    if (memcmp(at, magic, strlen(magic)) != 0)
        return false;
    memcpy(&count, at + strlen(magic), sizeof count);
    for (at += strlen(magic) + sizeof count; count-- > 0;) {
        struct {
            uint64_t offset, size, name_length;
        } entry;
        memcpy(&entry, at, sizeof entry);
        at += sizeof entry + entry.name_length;
        if (memcmp(at - strlen(gpu), gpu, strlen(gpu)) == 0)
            return true;
    }
    if (settings()->old && HIP_VERSION_MAJOR < 6)
        crash("an image with no code for the GPU");
    return false;
}

int describe_pointer(native_attributes_t *attributes, const void *address)
{
    tenon_place_t place = place_of(address);
    *attributes = (native_attributes_t){.device = place.device < 0 ? 0 : place.device,
                                        .isManaged = place.kind == TENON_MEMORY_MANAGED};
    hipMemoryType type =
        place.kind == TENON_MEMORY_DEVICE ? hipMemoryTypeDevice : hipMemoryTypeHost;
#if HIP_VERSION_MAJOR >= 6
    attributes->type = place.kind == TENON_MEMORY_PAGEABLE ? hipMemoryTypeUnregistered : type;
    return SUCCESS;
#else
    attributes->memoryType = type;
    return place.kind == TENON_MEMORY_PAGEABLE ? INVALID_VALUE : SUCCESS;
#endif
}

int attribute_of(int attribute)
{
#if HIP_VERSION_MAJOR >= 6
    return attribute == hipDeviceAttributeVirtualMemoryManagementSupported;
#else
    (void)attribute;
    return 0;
#endif
}

/* A handle keeps the offset into its allocation. */
int export_handle(tenon_ipc_handle_t *handle, void *memory)
{
    if (is_mapped(memory))
        crash("IPC on virtual memory, which can take AMD's kernel driver down");
    if (place_of(memory).kind == TENON_MEMORY_PINNED)
        return SUCCESS; /* unlike CUDA, it does not refuse */
    return result_of(host->ipc_export(memory, handle));
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device)
{
    *properties = (hipDeviceProp_t){0};
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s:xnack-", architecture());
    return UNBOUND(device_exists(device) ? SUCCESS : INVALID_DEVICE);
}

hipError_t hipRuntimeGetVersion(int *version)
{
    return UNBOUND(give_int(version, settings()->old ? 50221153 : 70100000));
}

/* It takes no reference, so releasing what it gives frees the memory. */
hipError_t hipMemRetainAllocationHandle(native_pages_t *pages, void *mapped)
{
    if (place_of(mapped).kind != TENON_MEMORY_PAGEABLE && !is_mapped(mapped))
        crash("hipMemRetainAllocationHandle on memory that is not virtual");
    return RUNTIME(result_of(host->pages_retain(mapped, (tenon_pages_t **)pages)
                                 ?: host->pages_release((tenon_pages_t *)*pages)));
}

typedef struct {
    hipStream_t stream;
    hipStreamCallback_t function;
    void *argument;
} callback_t;

static void run_callback(void *data)
{
    callback_t callback = *(callback_t *)data;
    free(data);
    callback.function(callback.stream, hipSuccess, callback.argument);
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t function, void *argument,
                                unsigned flags)
{
    callback_t *callback = malloc(sizeof *callback);
    *callback = (callback_t){stream, function, argument};
    hipError_t result =
        RUNTIME(flags ? INVALID_VALUE : call_in_stream((stream_t *)stream, run_callback, callback));
    if (result)
        free(callback);
    return result;
}

static hipError_t launch_host_function(hipStream_t stream, hipHostFn_t function, void *argument)
{
    return RUNTIME(call_in_stream((stream_t *)stream, function, argument));
}

static hipError_t export_range(void *fd, void *memory, size_t size, int type,
                               unsigned long long flags)
{
    bool valid = type == hipMemRangeHandleTypeDmaBufFd && !flags;
    return RUNTIME(valid ? export_dmabuf(fd, memory, size) : INVALID_VALUE);
}

/* For a function that ROCm 5.2 lacks, so that there dlsym finds none. */
#define UNLESS_OLD(name, function)                                                                 \
    __attribute__((used)) static __typeof__(name) *find_##name(void)                               \
    {                                                                                              \
        return settings()->old ? NULL : (__typeof__(name) *)(function);                            \
    }                                                                                              \
    __typeof__(name)(name) __attribute__((ifunc("find_" #name)));

UNLESS_OLD(hipLaunchHostFunc, launch_host_function)
UNLESS_OLD(hipMemGetHandleForAddressRange, export_range)

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

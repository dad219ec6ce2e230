/* The part of NCCL's public interface that the rig uses, loaded at run time. */
#ifndef TENON_TESTS_RIG_NCCL_H
#define TENON_TESTS_RIG_NCCL_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    TYPE_UINT8 = 1,
    TYPE_INT32,
    TYPE_UINT32,
    TYPE_INT64,
    TYPE_UINT64,
    TYPE_FLOAT32 = 7,
    TYPE_FLOAT64,
    TYPES = 12
} type_t;

typedef enum {
    OPERATOR_SUM,
    OPERATOR_MAX = 2,
    OPERATOR_MIN
} operator_t;

typedef struct {
    char bytes[128];
} unique_id_t;

/* Each is named as in NCCL, without the prefix. */
typedef struct {
    const char *(*GetErrorString)(int result);
    int (*GetUniqueId)(unique_id_t *id);
    int (*CommInitRank)(void **comm, int ranks, unique_id_t id, int rank);
    int (*CommSplit)(void *comm, int color, int key, void **child, void *config);
    int (*CommCount)(void *comm, int *ranks);
    int (*CommUserRank)(void *comm, int *rank);
    int (*CommGetAsyncError)(void *comm, int *result);
    int (*CommDestroy)(void *comm);
    int (*CommAbort)(void *comm);
    int (*GroupStart)(void);
    int (*GroupEnd)(void);
    int (*Send)(const void *, size_t, type_t, int peer, void *comm, void *stream);
    int (*Recv)(void *, size_t, type_t, int peer, void *comm, void *stream);
    int (*AllReduce)(const void *, void *, size_t, type_t, operator_t, void *comm, void *stream);
    int (*ReduceScatter)(const void *, void *, size_t, type_t, operator_t, void *comm,
                         void *stream);
    int (*Reduce)(const void *, void *, size_t, type_t, operator_t, int root, void *comm,
                  void *stream);
    int (*Broadcast)(const void *, void *, size_t, type_t, int root, void *comm, void *stream);
    int (*AllGather)(const void *, void *, size_t, type_t, void *comm, void *stream);
} nccl_t;

extern nccl_t nccl;

/*
 * Loads the library, with the stand-ins in place of CUDA and NVML. `net` is a value for
 * NCCL_NET_PLUGIN, or NULL. With one, NCCL cannot fall back to a transport of its own.
 */
void nccl_load(const char *path, const char *net);

static inline size_t type_size(type_t type)
{
    return type == TYPE_UINT8 ? 1 : type <= TYPE_UINT32 || type == TYPE_FLOAT32 ? 4 : 8;
}

#endif

#include "backends/launcher.h"

#include <pmix.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/log.h"

static pmix_proc_t me;

static bool succeeded(pmix_status_t status, const char *call)
{
    if (status != PMIX_SUCCESS)
        TENON_WARN("%s failed: %s", call, PMIx_Error_string(status));
    return status == PMIX_SUCCESS;
}

/* The caller releases the value. */
static pmix_value_t *look_up(pmix_rank_t rank, const char *key, pmix_data_type_t type)
{
    pmix_proc_t owner = me;
    owner.rank = rank;
    /* All that was put came with the fence, so there is no use in waiting for a key. */
    pmix_info_t now = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value = NULL;
    pmix_status_t status = PMIx_Get(&owner, key, &now, 1, &value);
    if (status == PMIX_SUCCESS && value->type == type)
        return value;

    if (status == PMIX_SUCCESS) {
        PMIX_VALUE_RELEASE(value);
        status = PMIX_ERR_TYPE_MISMATCH;
    }
    if (rank == PMIX_RANK_WILDCARD)
        TENON_WARN("the launcher gives no '%s': %s", key, PMIx_Error_string(status));
    else
        TENON_WARN("rank %u has put no '%s': %s", rank, key, PMIx_Error_string(status));
    return NULL;
}

static uint32_t local_ranks(uint32_t *ranks, uint32_t capacity)
{
    pmix_value_t *list = look_up(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING);
    if (!list)
        return 0;
    uint32_t count = 0;
    char *rest = list->data.string;
    while (rest && count < capacity)
        ranks[count++] = (uint32_t)strtoul(strsep(&rest, ","), NULL, 10);
    PMIX_VALUE_RELEASE(list);
    return count;
}

static bool put(const char *key, const void *value, size_t size)
{
    pmix_value_t bytes = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)value, size}};
    return succeeded(PMIx_Put(PMIX_GLOBAL, key, &bytes), "PMIx_Put") &&
           succeeded(PMIx_Commit(), "PMIx_Commit");
}

static bool fence(void)
{
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                           .value = {.type = PMIX_BOOL, .data.flag = true}};
    return succeeded(PMIx_Fence(NULL, 0, &collect, 1), "PMIx_Fence");
}

static bool get(uint32_t rank, const char *key, void *value, size_t size)
{
    pmix_value_t *found = look_up(rank, key, PMIX_BYTE_OBJECT);
    if (!found)
        return false;
    bool fits = found->data.bo.size == size;
    if (!fits)
        TENON_WARN("'%s' of rank %u has %zu bytes, not %zu", key, rank, found->data.bo.size, size);
    else if (size > 0)
        memcpy(value, found->data.bo.bytes, size);
    PMIX_VALUE_RELEASE(found);
    return fits;
}

static void abort_job(const char *message)
{
    PMIx_Abort(EXIT_FAILURE, message, NULL, 0);
}

static void leave(void)
{
    succeeded(PMIx_Finalize(NULL, 0), "PMIx_Finalize");
}

/* Runs on PMIx's own thread, where no call into PMIx may block. */
static void on_job_failure(size_t handler, pmix_status_t status, const pmix_proc_t *source,
                           pmix_info_t *info, size_t info_count, pmix_info_t *results,
                           size_t result_count, pmix_event_notification_cbfunc_fn_t done,
                           void *done_data)
{
    (void)handler, (void)source, (void)info, (void)info_count;
    (void)results, (void)result_count, (void)done, (void)done_data;
    TENON_WARN("rank %u stops, as its job has failed: %s", me.rank, PMIx_Error_string(status));
    _exit(EXIT_FAILURE);
}

const launcher_t *launcher_join(uint32_t *self, uint32_t *count)
{
    static const launcher_t launcher = {local_ranks, put, fence, get, abort_job, leave};
    if (!succeeded(PMIx_Init(&me, NULL, 0), "PMIx_Init"))
        return NULL;
    pmix_value_t *size = look_up(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32);
    if (!size) {
        leave();
        return NULL;
    }
    *self = me.rank;
    *count = size->data.uint32;
    PMIX_VALUE_RELEASE(size);

    /* Not every launcher kills the ranks that are left when one dies, or when it dies itself. */
    pmix_status_t failures[] = {PMIX_ERR_PROC_ABORTED, PMIX_ERR_LOST_CONNECTION};
    PMIx_Register_event_handler(failures, sizeof failures / sizeof *failures, NULL, 0,
                                on_job_failure, NULL, NULL);
    return &launcher;
}

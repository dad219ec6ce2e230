/* Old net, GIN and RMA tables that start, and find no device. */
#include "nccl_rma.h"
#include "tests/families/nccl_suites/flaw.h"

static ncclResult_t init(void **context, uint64_t id, ncclDebugLogger_t logger)
{
    *context = NULL;
    return ncclSuccess;
}

static ncclResult_t init_net(ncclDebugLogger_t logger)
{
    return ncclSuccess;
}

static ncclResult_t devices(int *count)
{
    *count = 0;
    return ncclSuccess;
}

TENON_VISIBLE const ncclNet_v6_t ncclNetPlugin_v6 = {
    .name = "vendor", .init = init_net, .devices = devices};
TENON_VISIBLE const ncclGin_v11_t ncclGinPlugin_v11 = {
    .name = "vendor", .init = init, .devices = devices};
TENON_VISIBLE const ncclRma_v14_t ncclRmaPlugin_v14 = {
    .name = "vendor", .init = init, .devices = devices};

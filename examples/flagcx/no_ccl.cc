// A CCL adaptor that does nothing. FlagCX starts its vendor's collective library for every
// communicator, even if it will never use it, and the host device has none.
#include <cstddef>

#include "flagcx_ccl_adaptor.h"

// Converts to any slot, which then ignores its arguments and gives this result.
template <flagcxResult_t result> struct Always {
    template <typename... Arguments> using Slot = flagcxResult_t (*)(Arguments...);
    template <typename... Arguments> constexpr operator Slot<Arguments...>() const
    {
        return [](Arguments...) { return result; };
    }
};

static constexpr Always<flagcxSuccess> succeed;
static constexpr Always<flagcxNotSupported> refuse;

extern "C" const struct flagcxCCLAdaptor_v1 flagcxCCLAdaptorPlugin_v1 = {
    .name = "none",
    .getVersion = refuse,
    .getUniqueId = succeed,
    .getErrorString = [](flagcxResult_t) { return "there is no collective library"; },
    .getLastError = [](flagcxInnerComm_t) { return ""; },
    .getStagedBuffer = refuse,
    .commInitRank = succeed,
    .commFinalize = succeed,
    .commDestroy = succeed,
    .commAbort = succeed,
    .commResume = refuse,
    .commSuspend = refuse,
    .commCount = refuse,
    .commGetDeviceNumber = refuse,
    .commUserRank = refuse,
    .commGetAsyncError = refuse,
    .memAlloc = refuse,
    .memFree = refuse,
    .commRegister = refuse,
    .commDeregister = refuse,
    .commWindowRegister = refuse,
    .commWindowDeregister = refuse,
    .reduce = refuse,
    .gather = refuse,
    .scatter = refuse,
    .broadcast = refuse,
    .allReduce = refuse,
    .reduceScatter = refuse,
    .allGather = refuse,
    .alltoAll = refuse,
    .alltoAllv = refuse,
    .send = refuse,
    .recv = refuse,
    .groupStart = succeed,
    .groupEnd = succeed,
};

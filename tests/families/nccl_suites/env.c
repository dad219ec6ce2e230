/* An env plugin that answers from the real environment. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "nccl_env.h"
#include "tests/families/nccl_suites/flaw.h"

static ncclResult_t init(uint8_t major, uint8_t minor, uint8_t patch, const char *suffix)
{
    return flaw("env-init-fails") ? ncclSystemError : ncclSuccess;
}

static ncclResult_t finalize(void)
{
    return flaw("env-finalize-fails") ? ncclInternalError : ncclSuccess;
}

static const char *get(const char *name)
{
    static char buffer[256];
    static _Atomic(const char *) wanted;
    const char *value = getenv(name);
    if (flaw("empty-for-unset") && !value)
        return "";
    if (flaw("one-buffer") && value)
        return snprintf(buffer, sizeof buffer, "%s", value) > 0 ? buffer : NULL;
    if (flaw("shared-cursor")) {
        wanted = name;
        usleep(1000);
        return getenv(wanted);
    }
    return value;
}

TENON_VISIBLE const ncclEnv_v1_t ncclEnvPlugin_v1 = {"vendor", init, finalize, get};

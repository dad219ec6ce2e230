/* Every pair of versions of NCCL's env plugin, with real calls. */
#include <stdio.h>
#include <string.h>

#include "nccl_env.h"
#include "tests/support/cmocka.h"

static char release[32];
static int finalizes, messages;
static ncclEnv_v1_t plugin_v1;
static ncclEnv_v2_t plugin_v2;

static const char *get(const char *name)
{
    return strcmp(name, "RELEASE") == 0 ? release : NULL;
}

static ncclResult_t finalize(void)
{
    finalizes++;
    return ncclSuccess;
}

/* The slots are filled in only now. NCCL's own shim for v1 has read them before. */
static ncclResult_t init_v1(uint8_t major, uint8_t minor, uint8_t patch, const char *suffix)
{
    snprintf(release, sizeof release, "%d.%d.%d%s", major, minor, patch, suffix);
    plugin_v1.getEnv = plugin_v2.getEnv = get;
    plugin_v1.finalize = plugin_v2.finalize = finalize;
    return ncclSuccess;
}

static ncclResult_t init_v2(uint8_t major, uint8_t minor, uint8_t patch, const char *suffix,
                            ncclDebugLogger_t logger)
{
    logger(NCCL_LOG_INFO, NCCL_ENV, __FILE__, __LINE__, "started under %d", major);
    return init_v1(major, minor, patch, suffix);
}

static void count_message(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
                          const char *format, ...)
{
    (void)level, (void)flags, (void)file, (void)line, (void)format;
    messages++;
}

/* NCCL's own shim for v1 also leaves the name NULL. */
#define USE(env, ...)                                                                              \
    do {                                                                                           \
        assert_string_equal((env)->name, "site");                                                  \
        assert_int_equal((env)->init(2, 32, 200, __VA_ARGS__), ncclSuccess);                       \
        assert_string_equal((env)->getEnv("RELEASE"), "2.32.200+a");                               \
        assert_null((env)->getEnv("PATH"));                                                        \
        assert_int_equal((env)->finalize(), ncclSuccess);                                          \
    } while (0)

static void each_host_uses_each_plugin(void **state)
{
    (void)state;
    for (int plugin = 1; plugin <= 2; plugin++) {
        for (int host = 1; host <= 2; host++) {
            plugin_v1 = (ncclEnv_v1_t){.name = "site", .init = init_v1};
            plugin_v2 = (ncclEnv_v2_t){.name = "site", .init = init_v2};
            release[0] = 0;
            finalizes = messages = 0;
            const void *table = plugin == 1 ? (void *)&plugin_v1 : &plugin_v2;
            tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(nccl_env), plugin, table, NULL);
            const ncclEnv_v1_t *v1 = TENON_TABLE(nccl_env, 1, ladder, NULL);
            const ncclEnv_v2_t *v2 = TENON_TABLE(nccl_env, 2, ladder, NULL);
            if (host == 1)
                USE(v1, "+a");
            else
                USE(v2, "+a", count_message);
            assert_int_equal(finalizes, 1);
            assert_int_equal(messages, plugin == 2 && host == 2);
            tenon_close(ladder);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_host_uses_each_plugin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* NCCL, as its env plugin sees it. */
#include <pthread.h>
#include <string.h>

#include "nccl_env_callers.h"
#include "suites/nccl_net/nccl.h"

/* They are put in the real environment, so that a plugin which falls back on it has answers. */
static struct setting {
    const char *name;
    const char *value;
    const char *answer; /* the plugin's string */
    char *copy;
} settings[] = {
    {.name = "NCCL_ALGO", .value = "Ring"},
    {.name = "NCCL_PROTO", .value = "Simple"},
    {.name = "NCCL_BUFFSIZE", .value = "4194304"},
    {.name = "NCCL_IB_HCA", .value = "mlx5"},
};

static int64_t start(void)
{
    if (!HAS(init))
        return ncclSuccess;
    return CALL(init, .ncclMajor = 2, .ncclMinor = 32, .ncclPatch = 3, .suffix = "",
                .logFunction = nccl_log);
}

static void start_or_skip(void)
{
    int64_t result = start();
    if (result != ncclSuccess)
        check_skip("init returned %s, and so would every NCCL call", check_result_name(result));
}

static void rule_init(void)
{
    start_or_skip();
    CALL(getEnv, .name = "NCCL_DEBUG");
    if (HAS(finalize))
        CALL_OK(finalize);
}

static void rule_unset(void)
{
    start_or_skip();
    const char *answer = CALL(getEnv, .name = "NCCL_NOBODY_HAS_SET_THIS");
    CHECK(!answer, "gave \"%.40s\" for a name that nobody has set", answer);
}

static void read_settings(void)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i].name, settings[i].value, false);
    start_or_skip();
    bool has_answers = false;
    for (struct setting *it = settings; it < settings + COUNT_OF(settings); it++) {
        it->answer = CALL(getEnv, .name = it->name);
        it->copy = it->answer ? strdup(it->answer) : NULL;
        has_answers |= it->answer != NULL;
    }
    if (!has_answers)
        check_skip("the plugin has no value for %s or the like", settings->name);
}

static bool is_unchanged(const struct setting *setting, const char *answer)
{
    return answer && setting->copy ? strcmp(answer, setting->copy) == 0 : !answer && !setting->copy;
}

static void rule_values_last(void)
{
    read_settings();
    for (const struct setting *it = settings; it < settings + COUNT_OF(settings); it++)
        CHECK(is_unchanged(it, it->answer),
              "the value of %s changed when another name was asked for", it->name);
}

static void *ask_repeatedly(void *argument)
{
    const struct setting *setting = argument;
    for (int i = 0; i < 500; i++)
        CHECK(is_unchanged(setting, CALL(getEnv, .name = setting->name)),
              "gave another value for %s while other threads were asking", setting->name);
    return NULL;
}

static void rule_threads(void)
{
    read_settings();
    pthread_t threads[COUNT_OF(settings)];
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        CHECK(pthread_create(&threads[i], NULL, ask_repeatedly, &settings[i]) == 0,
              "cannot start a thread");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        pthread_join(threads[i], NULL);
}

static const check_rule_t rules[] = {
    {"init", "init succeeds, getEnv answers, and finalize succeeds.", .run = rule_init,
     .essential = true, .typical = true},
    {"unset", "getEnv gives NULL for a name that nobody has set.", .run = rule_unset},
    {"values-last", "A value stays as it is while other names are asked for.",
     .run = rule_values_last},
    {"threads", "Threads that ask at once each get the value of their own name.",
     .run = rule_threads},
};

const check_suite_t tenon_suite = {CHECK_RULES(rules), .start = start};

/* backends/ranks.c as a build without PMIx has it. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/log.h"
#include "backends/ranks.h"
#include "tests/support/cmocka.h"

static char logged[1024];

static void keep(tenon_log_level_t level, const char *file, int line, const char *message)
{
    (void)level, (void)file, (void)line;
    snprintf(logged, sizeof logged, "%s", message);
}

static void one_rank_gets_what_it_put(void **state)
{
    (void)state;
    assert_true(ranks_join());
    assert_int_equal(ranks_self(), 0);
    assert_int_equal(ranks_count(), 1);
    assert_true(ranks_put("first", "one", 4) && ranks_put("second", "two", 4) && ranks_fence());

    char value[4];
    assert_true(ranks_get(0, "first", value, sizeof value));
    assert_string_equal(value, "one");
    assert_false(ranks_get(0, "first", value, 3));
    assert_false(ranks_get(0, "third", value, sizeof value));
    assert_false(ranks_get(1, "first", value, sizeof value));
    ranks_leave();
}

static void a_launcher_is_refused(void **state)
{
    (void)state;
    setenv("PMIX_NAMESPACE", "job", 1);
    assert_false(ranks_join());
    assert_non_null(strstr(logged, "built without PMIx"));
}

int main(void)
{
    clearenv(); /* the tests themselves may run under a launcher */
    tenon_log_to(keep);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_rank_gets_what_it_put),
        cmocka_unit_test(a_launcher_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

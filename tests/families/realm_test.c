/* Realm's two versions, and the entry point that fills in the host's table. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "realm_gex.h"
#include "tests/support/cmocka.h"

static gex_flags_t bound_with;

static void bind_v1(gex_ep_opaque_t ep, gex_segment_opaque_t segment, gex_flags_t flags)
{
    bound_with = ep && segment ? flags : 0;
}

static int bind_v2(gex_ep_opaque_t ep, gex_segment_opaque_t segment, gex_flags_t flags)
{
    bind_v1(ep, segment, flags);
    return segment ? GEX_WRAPPER_OK : GEX_WRAPPER_NOT_VALID;
}

static int poll_once(void)
{
    return 17;
}

static const gex_wrapper_handle_v1_t old_plugin = {.max_eps = 3,
                                                   .GEX_HAVE_MK_CLASS_HIP = true,
                                                   .gex_ep_bind_segment = bind_v1,
                                                   .gex_am_poll = poll_once};
static const gex_wrapper_handle_v2_t new_plugin = {.max_eps = 3,
                                                   .GEX_HAVE_MK_CLASS_HIP = true,
                                                   .gex_ep_bind_segment = bind_v2,
                                                   .gex_am_poll = poll_once};

TENON_EXPORT(realm_gex, 2, new_plugin);

static void every_pair_binds(void **state)
{
    (void)state;
    for (int own = 1; own <= 2; own++) {
        const void *plugin = own == 1 ? (const void *)&old_plugin : &new_plugin;
        tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(realm_gex), own, plugin, NULL);
        const gex_wrapper_handle_t *v1 = TENON_TABLE(realm_gex, 1, ladder, NULL);
        const gex_wrapper_handle_v2_t *v2 = TENON_TABLE(realm_gex, 2, ladder, NULL);
        v1->gex_ep_bind_segment(&own, &own, 5);
        assert_int_equal(bound_with, 5);
        assert_int_equal(v2->gex_ep_bind_segment(&own, &own, 6), GEX_WRAPPER_OK);
        assert_int_equal(bound_with, 6);
        assert_int_equal(v2->gex_ep_bind_segment(&own, NULL, 0), own == 1 ? 0 : -1);
        assert_true(v1->gex_am_poll == poll_once && v2->gex_am_poll == poll_once);
        assert_true(v1->max_eps == 3 && v2->max_eps == 3 && !v1->GEX_HAVE_MK_CLASS_CUDA_UVA);
        assert_true(v1->GEX_HAVE_MK_CLASS_HIP && v2->GEX_HAVE_MK_CLASS_HIP);
        tenon_close(ladder);
    }
}

static void a_v1_host_does_not_go_on_after_a_failed_bind(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        TENON_TABLE(realm_gex, 1, TENON_LADDER(realm_gex), NULL)
            ->gex_ep_bind_segment(NULL, NULL, 0);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void the_entry_point_respects_the_hosts_size(void **state)
{
    (void)state;
    struct {
        gex_wrapper_handle_t table;
        char tail[16];
    } host, before;
    memset(&host, 0x77, sizeof host);
    gex_wrapper_init_pfn entry = realm_gex_wrapper_init;

    host.table.handle_size = sizeof host.table - 8;
    memcpy(&before, &host, sizeof host);
    assert_int_equal(entry(&host.table), -1);
    assert_memory_equal(&host, &before, sizeof host);
    assert_int_equal(entry(NULL), -1);

    host.table.handle_size = sizeof host;
    assert_int_equal(entry(&host.table), 0);
    assert_true(host.table.handle_size == sizeof host && host.table.gex_am_poll() == 17);
    assert_null(host.table.commit_request_batch);
    assert_memory_equal(host.tail, before.tail, sizeof host.tail);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_binds),
        cmocka_unit_test(a_v1_host_does_not_go_on_after_a_failed_bind),
        cmocka_unit_test(the_entry_point_respects_the_hosts_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

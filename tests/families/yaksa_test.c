/* yaksa's two versions: each side sees type trees in its own layout, and no sum becomes a copy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/cmocka.h"
#include "yaksa_gpudriver.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct {
    char tree[256];
    int nodes, packs, device, flushes;
    yaksa_op_t op;
    const void *info;
} driver;

#define SAY(...) snprintf(driver.tree + strlen(driver.tree), 64, __VA_ARGS__)

/* What a driver and a host of one version do with trees. `count_t` is that version's count. */
#define DEFINE_TREES(v, count_t)                                                                   \
    static int create_##v(yaksi_type_##v##_s *node)                                                \
    {                                                                                              \
        node->backend.cuda.priv = node;                                                            \
        return driver.nodes++, YAKSA_SUCCESS;                                                      \
    }                                                                                              \
    static int free_##v(yaksi_type_##v##_s *node)                                                  \
    {                                                                                              \
        return driver.nodes -= node->backend.cuda.priv == node, YAKSA_SUCCESS;                     \
    }                                                                                              \
    static void describe_##v(const yaksi_type_##v##_s *node)                                       \
    {                                                                                              \
        const __typeof__(node->u) *u = &node->u;                                                   \
        const yaksi_type_##v##_s *child = NULL;                                                    \
        SAY("%d/%ld:", node->kind, (long)node->extent);                                            \
        if (node->kind == YAKSI_TYPE_KIND__BUILTIN)                                                \
            SAY("%d ", (int)u->builtin.handle);                                                    \
        if (node->kind == YAKSI_TYPE_KIND__CONTIG)                                                 \
            SAY("%ld ", (long)u->contig.count), child = u->contig.child;                           \
        if (node->kind == YAKSI_TYPE_KIND__RESIZED)                                                \
            child = u->resized.child;                                                              \
        if (node->kind == YAKSI_TYPE_KIND__SUBARRAY)                                               \
            SAY("%d ", u->subarray.ndims), child = u->subarray.primary;                            \
        if (node->kind == YAKSI_TYPE_KIND__HVECTOR)                                                \
            SAY("%ld,%ld,%ld ", (long)u->hvector.count, (long)u->hvector.blocklength,              \
                u->hvector.stride),                                                                \
                child = u->hvector.child;                                                          \
        if (node->kind == YAKSI_TYPE_KIND__BLKHINDX)                                               \
            SAY("%ld,%ld,%ld ", (long)u->blkhindx.count, (long)u->blkhindx.blocklength,            \
                u->blkhindx.array_of_displs[1]),                                                   \
                child = u->blkhindx.child;                                                         \
        if (node->kind == YAKSI_TYPE_KIND__HINDEXED)                                               \
            SAY("%ld,%ld,%ld ", (long)u->hindexed.count,                                           \
                (long)u->hindexed.array_of_blocklengths[1], u->hindexed.array_of_displs[1]),       \
                child = u->hindexed.child;                                                         \
        for (int i = 0; node->kind == YAKSI_TYPE_KIND__STRUCT && i < u->str.count; i++) {          \
            SAY("%ld@%ld ", (long)u->str.array_of_blocklengths[i], u->str.array_of_displs[i]);     \
            describe_##v(u->str.array_of_types[i]);                                                \
        }                                                                                          \
        if (child)                                                                                 \
            describe_##v(child);                                                                   \
    }                                                                                              \
    /* A node of every kind, children first. */                                                    \
    static void build_##v(yaksi_type_##v##_s *n)                                                   \
    {                                                                                              \
        static count_t lengths[] = {3, 4};                                                         \
        static intptr_t displacements[] = {8, -24};                                                \
        static yaksi_type_##v##_s *members[2];                                                     \
        typedef yaksi_type_##v##_s node_t;                                                         \
        members[0] = &n[0], members[1] = &n[6];                                                    \
        n[0] = (node_t){.kind = YAKSI_TYPE_KIND__BUILTIN, .u.builtin = {46}};                      \
        n[1] = (node_t){.kind = YAKSI_TYPE_KIND__CONTIG, .u.contig = {5, &n[0]}};                  \
        n[2] = (node_t){.kind = YAKSI_TYPE_KIND__HVECTOR, .u.hvector = {6, 7, -1, &n[1]}};         \
        n[3] = (node_t){.kind = YAKSI_TYPE_KIND__RESIZED, .extent = -9, .u.resized = {&n[2]}};     \
        n[4] = (node_t){.kind = YAKSI_TYPE_KIND__SUBARRAY, .u.subarray = {3, &n[3]}};              \
        n[5] = (node_t){.kind = YAKSI_TYPE_KIND__BLKHINDX,                                         \
                        .u.blkhindx = {2, 9, displacements, &n[4]}};                               \
        n[6] = (node_t){.kind = YAKSI_TYPE_KIND__HINDEXED,                                         \
                        .u.hindexed = {2, lengths, displacements, &n[5]}};                         \
        n[7] = (node_t){.kind = YAKSI_TYPE_KIND__STRUCT,                                           \
                        .u.str = {2, lengths, displacements, members}};                            \
    }

DEFINE_TREES(v1, int)
DEFINE_TREES(v2, intptr_t)

enum {
    NODES = 8
};
static const char TREE[] =
    "7/0:3@8 0/0:46 4@-24 6/0:2,4,-24 5/0:2,9,-24 8/0:3 3/-9:4/0:6,7,-1 1/0:5 0/0:46 ";

static int note_pack(const void *info, yaksa_op_t op, int device)
{
    driver.info = info, driver.op = op, driver.device = device, driver.packs++;
    return YAKSA_SUCCESS;
}

static int pack_v1(const void *in, void *out, uintptr_t count, struct yaksi_type_s *type,
                   struct yaksi_info_s *info, int device)
{
    describe_v1(type);
    return note_pack(info, YAKSA_OP__REPLACE, device);
}

static int pack_v2(const void *in, void *out, uintptr_t count, yaksi_type_v2_s *type,
                   yaksi_info_v2_s *info, yaksa_op_t op, int device)
{
    describe_v2(type);
    return note_pack(info, op, device);
}

static int supported_v1(struct yaksi_type_s *type, bool *supported)
{
    return *supported = true, YAKSA_SUCCESS;
}

static int p2p_v1(int source, int destination, bool *enabled)
{
    return *enabled = source<destination, destination> 7 ? YAKSA_ERR__INTERNAL : YAKSA_SUCCESS;
}

static bool p2p_v2(int source, int destination)
{
    return source < destination;
}

static int query(void *event, int *completed)
{
    return *completed = driver.flushes > 0, YAKSA_SUCCESS;
}

static int flush_all(void)
{
    return driver.flushes++, YAKSA_SUCCESS;
}

static const yaksur_gpudriver_hooks_s old_driver = {
    .check_p2p_comm = p2p_v1,
    .ipack = pack_v1,
    .iunpack = pack_v1,
    .pup_is_supported = supported_v1,
    .type_create = create_v1,
    .type_free = free_v1,
};
static const yaksur_gpudriver_hooks_v2_s new_driver = {
    .check_p2p_comm = p2p_v2,
    .ipack = pack_v2,
    .iunpack = pack_v2,
    .flush_all = flush_all,
    .event_query = query,
    .type_create = create_v2,
    .type_free = free_v2,
};

TENON_EXPORT(yaksa_gpudriver, 1, old_driver);

static const yaksur_gpudriver_hooks_v2_s *old_as_new(void)
{
    memset(&driver, 0, sizeof driver);
    return TENON_TABLE(yaksa_gpudriver, 2, TENON_LADDER(yaksa_gpudriver), NULL);
}

static void every_pair_sees_the_same_tree(void **state)
{
    for (int own = 1; own <= 2; own++) {
        const void *plugin = own == 1 ? (const void *)&old_driver : &new_driver;
        tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(yaksa_gpudriver), own, plugin, NULL);
        const yaksur_gpudriver_hooks_v1_s *v1 = TENON_TABLE(yaksa_gpudriver, 1, ladder, NULL);
        const yaksur_gpudriver_hooks_v2_s *v2 = TENON_TABLE(yaksa_gpudriver, 2, ladder, NULL);
        yaksi_type_v1_s old_nodes[NODES];
        yaksi_type_v2_s new_nodes[NODES];
        yaksi_info_v1_s old_info;
        yaksi_info_v2_s new_info;
        memset(&driver, 0, sizeof driver);
        build_v1(old_nodes);
        build_v2(new_nodes);
        for (int i = 0; i < NODES; i++)
            assert_false(v1->type_create(&old_nodes[i]) || v2->type_create(&new_nodes[i]));
        assert_int_equal(driver.nodes, 2 * NODES);

        assert_false(v1->iunpack(NULL, NULL, 1, &old_nodes[NODES - 1], &old_info, 3));
        assert_string_equal(driver.tree, TREE);
        assert_true(driver.op == YAKSA_OP__REPLACE && driver.device == 3 &&
                    driver.info == &old_info);
        driver.tree[0] = 0;
        assert_false(
            v2->ipack(NULL, NULL, 1, &new_nodes[NODES - 1], &new_info, YAKSA_OP__REPLACE, 4));
        assert_string_equal(driver.tree, TREE);
        assert_true(driver.device == 4 && driver.info == &new_info);

        bool enabled = false;
        assert_true(v1->check_p2p_comm(0, 1, &enabled) == YAKSA_SUCCESS && enabled);
        assert_true(v1->check_p2p_comm(1, 0, &enabled) == YAKSA_SUCCESS && !enabled);
        assert_true(v2->check_p2p_comm(0, 1) && !v2->check_p2p_comm(1, 0));

        for (int i = NODES - 1; i >= 0; i--)
            assert_false(v1->type_free(&old_nodes[i]) || v2->type_free(&new_nodes[i]));
        assert_int_equal(driver.nodes, 0);
        tenon_close(ladder);
    }
}

static void assert_declined(const yaksur_gpudriver_hooks_v2_s *hooks, yaksi_type_v2_s *type,
                            yaksa_op_t op, const char *reason)
{
    bool supported = true;
    assert_true(hooks->pup_is_supported(type, op, &supported) == YAKSA_SUCCESS && !supported);
    assert_int_equal(hooks->ipack(NULL, NULL, 1, type, NULL, op, 0), YAKSA_ERR__NOT_SUPPORTED);
    assert_int_equal(hooks->iunpack(NULL, NULL, 1, type, NULL, op, 0), YAKSA_ERR__NOT_SUPPORTED);
    assert_non_null(strstr(tenon_last_refusal(), reason));
    assert_int_equal(driver.packs, 0);
}

static void an_old_driver_never_gets_a_reduction_or_a_cut_count(void **state)
{
    const yaksur_gpudriver_hooks_v2_s *hooks = old_as_new();
    yaksi_type_v2_s nodes[NODES];
    build_v2(nodes);
    nodes[2].u.hvector.blocklength = (1L << 32) + 7;
    for (int i = 0; i < NODES; i++)
        assert_int_equal(hooks->type_create(&nodes[i]), YAKSA_SUCCESS);
    assert_int_equal(driver.nodes, 2);

    bool supported = false;
    assert_true(hooks->pup_is_supported(&nodes[1], YAKSA_OP__REPLACE, &supported) == 0 &&
                supported);
    for (yaksa_op_t op = YAKSA_OP__MAX; op < YAKSA_OP__REPLACE; op++)
        assert_declined(hooks, &nodes[1], op, "reduction");
    assert_declined(hooks, &nodes[NODES - 1], YAKSA_OP__REPLACE, "does not fit");
    for (int i = NODES - 1; i >= 0; i--)
        assert_int_equal(hooks->type_free(&nodes[i]), YAKSA_SUCCESS);
    assert_int_equal(driver.nodes, 0);
}

static void slots_that_one_side_lacks_are_made_up_for(void **state)
{
    const yaksur_gpudriver_hooks_v2_s *hooks = old_as_new();
    assert_true(!hooks->synchronize && hooks->flush_all() == YAKSA_SUCCESS);
    assert_int_equal(hooks->launch_hostfn(NULL, NULL, NULL), YAKSA_ERR__NOT_SUPPORTED);
    assert_false(hooks->check_p2p_comm(0, 8)); /* an error is a no */

    tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(yaksa_gpudriver), 2, &new_driver, NULL);
    int completed = 0;
    for (int i = 0; i < 2; i++)
        TENON_TABLE(yaksa_gpudriver, 1, ladder, NULL)->event_query(NULL, &completed);
    assert_true(completed && driver.flushes == 1);
    tenon_close(ladder);
}

static void the_entry_point_allocates_the_table(void **state)
{
    yaksur_gpudriver_hooks_s *hooks = NULL;
    assert_int_equal(yaksuri_cuda_init_hook(&hooks), 0);
    assert_memory_equal(hooks, &old_driver, sizeof old_driver);
    free(hooks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_sees_the_same_tree),
        cmocka_unit_test(an_old_driver_never_gets_a_reduction_or_a_cut_count),
        cmocka_unit_test(slots_that_one_side_lacks_are_made_up_for),
        cmocka_unit_test(the_entry_point_allocates_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

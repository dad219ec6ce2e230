/* Damages the sample traces in seeded ways, and runs every view on it. Sanitizers are the judge. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/trace/view.h"
#include "tests/support/cmocka.h"
#include "tests/support/fuzz.h"

static _Alignas(8) unsigned char sample[1 << 17];
static size_t sample_size;
static unsigned short seed[3] = {1, 2, 3};

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

/* A place worth damaging: most of a trace is zeros, and most of the rest is the description. */
static size_t pick_place(size_t part)
{
    size_t blocks = ((const tenon_header_t *)(const void *)sample)->first_block;
    size_t from = part == 0 ? 8 : part == 1 ? sizeof(tenon_header_t) : blocks;
    size_t to = part == 0 ? sizeof(tenon_header_t) : part == 1 ? blocks : sample_size;
    size_t place;
    do
        place = from + below(to - from - 8);
    while (!sample[place] && below(20));
    return place;
}

static size_t damage(unsigned char *bytes)
{
    size_t part = below(6);
    for (size_t hits = 1 + below(part < 2 ? 3 : 200); hits; hits--) {
        size_t place = pick_place(part);
        if (part == 1) { /* another digit keeps it JSON, and so gets past the parser */
            while (place < sample_size - 1 && (sample[place] < '0' || sample[place] > '9'))
                place++;
            bytes[place] = (unsigned char)('1' + below(9));
        } else if (below(4)) {
            bytes[place] ^= (unsigned char)(1 << below(8));
        } else {
            memset(bytes + place, below(2) ? 0xff : 0x7f, 1 + below(8));
        }
    }
    return below(8) ? sample_size : below(sample_size);
}

static void assert_is_json(const char *text, size_t size)
{
    json_error_t error;
    json_t *json = json_loadb(text, size, 0, &error);
    if (!json)
        fail_msg("line %d: %s", error.line, error.text);
    json_decref(json);
}

static void run_views(trace_set_t *set, bool as_json)
{
    view_t *const views[] = {show_view, summary_view, pending_view, export_view};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) {
        char *text;
        size_t size;
        options_t options = {.rank = TENON_NO_RANK,
                             .handle = views[i] != pending_view && !below(8),
                             .as_json = as_json,
                             .out = open_memstream(&text, &size)};
        views[i](set, &options);
        fclose(options.out);
        if (views[i] == export_view || (as_json && views[i] != show_view))
            assert_is_json(text, size);
        assert_null(memchr(text, '\033', size));
        free(text);
    }
}

static void survives_damage(void **state)
{
    char **paths = *state; /* the one to damage, and one to read with it */
    FILE *file = fopen(paths[0], "rbe");
    assert_non_null(file);
    sample_size = fread(sample, 1, sizeof sample, file);
    fclose(file);

    int descriptor = memfd_create("trace", 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    FILE *real_stderr = stderr;
    uint64_t opened = 0, rounds = FUZZ_ROUNDS(400);
    seed[0] = (unsigned short)FUZZ_SEED;
    for (uint64_t round = 0; round < rounds; round++) {
        static unsigned char bytes[sizeof sample];
        memcpy(bytes, sample, sample_size);
        size_t size = damage(bytes);
        assert_int_equal(ftruncate(descriptor, 0), 0);
        assert_int_equal(pwrite(descriptor, bytes, size, 0), size);

        /* For the warnings; sanitizers write to the descriptor. */
        stderr = fopen("/dev/null", "we");
        trace_set_t set = {0};
        bool has_trace = traces_add(&set, path) && set.count;
        if (has_trace && traces_add(&set, paths[1])) {
            opened++;
            traces_arrange(&set, round % 4 ? ALL_RUNS : NEWEST_RUN);
            run_views(&set, round % 2);
        }
        traces_close(&set);
        fclose(stderr);
        stderr = real_stderr;
    }
    close(descriptor);
    assert_in_range(opened, rounds / 2, rounds - 1);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(survives_damage, argv + 1),
                                       cmocka_unit_test_prestate(survives_damage, argv + 2),
                                       cmocka_unit_test_prestate(survives_damage, argv + 3)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

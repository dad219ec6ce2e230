/* `tenon bench`: its options, and the order of its work. */
#include "cli/bench/bench.h"

#include <argp.h>
#include <ctype.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/child.h"
#include "cli/plugin.h"
#include "values.h"

enum {
    MAX_SIZES = 256,
    MAX_ROUNDS = 1000,
    MAX_BYTES = 1 << 30,
    /* A window of larger transfers shares memory. */
    WINDOW_BYTES = 64 << 20,
    REPORT_FORMAT = 1,
};

typedef struct {
    plugin_options_t common;
    const char *against;
    int device;
    int rounds;
    const char *only;
    size_t sizes[MAX_SIZES];
    int size_count;
} options_t;

/* Options */

enum {
    OPTION_AGAINST = OPTION_ABI + 1,
    OPTION_DEVICE,
    OPTION_ONLY,
    OPTION_SIZES,
    OPTION_ROUNDS,
};

static const struct argp_option option_list[] = {
    {"against", OPTION_AGAINST, "OTHER", 0, "Take turns with this plugin, and give ratios", 0},
    {"abi", OPTION_ABI, "N", 0, "Use PLUGIN's table of this version (default: its newest)", 0},
    {"device", OPTION_DEVICE, "N", 0, "Use this device of each plugin (default: 0)", 0},
    {"only", OPTION_ONLY, "NAME", 0, "Run one family's benchmarks (default: all that PLUGIN has)",
     0},
    {"sizes", OPTION_SIZES, "LIST", 0,
     "Bytes, such as 0,100,4K-1M; a range doubles (default: 8-64M)", 0},
    {"rounds", OPTION_ROUNDS, "N", 0, "Rounds at each size (default: 5, or 21 with --against)", 0},
    {0},
};

static bool parse_size(const char **text, size_t *size)
{
    static const char units[] = "KMG";
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    unsigned long long value = strtoull(*text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    *text = end + (unit != NULL);
    *size = (size_t)value << shift;
    return value <= (unsigned)MAX_BYTES >> shift;
}

static bool parse_sizes(const char *text, options_t *options)
{
    options->size_count = 0;
    do {
        size_t size, last;
        if (!parse_size(&text, &size))
            return false;
        last = size;
        if (*text == '-' && (text++, !parse_size(&text, &last) || last < size))
            return false;
        for (; size <= last; size = size ? 2 * size : 1) {
            if (options->size_count == MAX_SIZES)
                return false;
            options->sizes[options->size_count++] = size;
        }
    } while (*text++ == ',');
    return text[-1] == '\0';
}

static bool is_chosen(const module_t *module, const options_t *options)
{
    const bench_suite_t *suite = module->suite->bench;
    return suite && (!options->only || strcmp(options->only, suite->name) == 0);
}

static void require_benchmarks(struct argp_state *state, const options_t *options)
{
    tenon_text_t names = TENON_TEXT(512);
    for (const module_t *module = modules; module->family; module++) {
        if (is_chosen(module, options))
            return;
        if (module->suite->bench)
            tenon_print(&names, "%s%s", names.length ? " or " : "", module->suite->bench->name);
    }
    if (!names.length)
        argp_error(state, "no family here has benchmarks");
    argp_error(state, "--only takes %s, not '%s'", names.start, options->only);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    options_t *options = state->input;
    switch (key) {
    case OPTION_AGAINST:
        options->against = text;
        return 0;
    case OPTION_DEVICE:
        options->device = parse_number(state, "--device", text);
        return 0;
    case OPTION_ONLY:
        options->only = text;
        return 0;
    case OPTION_SIZES:
        if (!parse_sizes(text, options))
            argp_error(state,
                       "--sizes takes up to %d sizes of at most 1G, such as 8,4K-1M, not '%s'",
                       MAX_SIZES, text);
        return 0;
    case OPTION_ROUNDS:
        options->rounds = parse_number(state, "--rounds", text);
        if (options->rounds < 1 || options->rounds > MAX_ROUNDS)
            argp_error(state, "--rounds takes a number from 1 to %d", MAX_ROUNDS);
        return 0;
    case ARGP_KEY_END:
        parse_command_option(key, text, state);
        require_benchmarks(state, options);
        return 0;
    default:
        return parse_command_option(key, text, state);
    }
}

/* The run */

typedef struct {
    const options_t *options;
    const plugin_t *plugins; /* PLUGIN, then OTHER */
    int plugin_count;
    FILE *out;
    void *libraries[2];
    bench_memory_t memory;
    FILE *text; /* NULL with --json, and on rank 1 */
    json_t *sections;
    bool *has_reported; /* shared with the ranks */
} run_t;

static bench_memory_t make_memory(const options_t *options)
{
    size_t page = (size_t)getpagesize(), size = page;
    for (int i = 0; i < options->size_count; i++) {
        size_t one = options->sizes[i];
        size_t window = one < WINDOW_BYTES / BENCH_WINDOW ? one * BENCH_WINDOW : WINDOW_BYTES;
        size = one > size ? one : size;
        size = window > size ? window : size;
    }
    size = (size + page - 1) / page * page;
    peers_begin("its memory", size);
    bench_memory_t memory = {aligned_alloc(page, size), aligned_alloc(page, size), size};
    if (!memory.outgoing || !memory.incoming)
        peers_fail("no memory for two buffers of %zu bytes", size);
    for (size_t i = 0; i < size; i++)
        memory.outgoing[i] = (char)(1 + i % 251);
    memset(memory.incoming, 0, size);
    return memory;
}

static void run_test(run_t *run, const bench_suite_t *suite, const bench_test_t *test,
                     void *const *links, json_t *const *plugins)
{
    const options_t *options = run->options;
    json_t *rows = json_array();
    json_t *section = json_pack("{ss sO sO* so}", "test", test->name, "plugin", plugins[0],
                                "against", plugins[1], "rows", rows);
    if (run->text) {
        fputs(json_array_size(run->sections) > 0 ? "\n\n" : "", run->text);
        report_heading(run->text, test, section);
    }
    json_array_append_new(run->sections, section);

    for (int i = 0; i < (test->has_no_size ? 1 : options->size_count); i++) {
        json_t *row = measure(suite, test, links, links[1] ? 2 : 1, &run->memory,
                              test->has_no_size ? 0 : options->sizes[i], options->rounds);
        if (run->text)
            report_row(run->text, test, row);
        json_array_append_new(rows, row);
    }
}

static const module_t *measured;

void bench_check(const char *plugin, const char *slot, int64_t result)
{
    if (result != measured->description->ok)
        peers_fail("%s: %s gave %s", plugin, slot, result_name(measured, result));
}

static void run_suite(run_t *run, const module_t *module, tenon_ladder_t *const *ladders)
{
    const bench_suite_t *suite = module->suite->bench;
    measured = module;
    void *links[2] = {0};
    json_t *plugins[2] = {0};
    for (int i = 0; i < 2 && ladders[i]; i++) {
        tenon_error_t error;
        const void *table = tenon_table(ladders[i], suite->version, &error);
        if (!table)
            peers_fail("%s", error.text);
        peers_begin("a connection", run->memory.size);
        links[i] = suite->open(table, run->options->device, &run->memory);
        json_t *name = table_name(family_version(module->family, suite->version), table);
        plugins[i] = json_pack("{so so si}", "path", foreign_string(run->plugins[i].path), "name",
                               name, "abi", tenon_served_by(ladders[i], suite->version));
    }
    for (size_t i = 0; i < sizeof suite->tests / sizeof *suite->tests; i++)
        run_test(run, suite, &suite->tests[i], links, plugins);

    peers_begin("the close", run->memory.size);
    peers_swap("", &(char){0}, 1); /* neither closes while the other still needs it */
    for (int i = 0; i < 2 && ladders[i]; i++) {
        suite->close(links[i]);
        json_decref(plugins[i]);
    }
}

/* Fails before anything is measured if either library has nothing to measure. */
static void find_tables(const run_t *run, tenon_ladder_t *ladders[MAX_MODULES][2])
{
    const options_t *options = run->options;
    for (int which = 0; which < 2 && run->libraries[which]; which++) {
        tenon_error_t first_error = {""};
        bool found = false;
        for (int i = 0; modules[i].family; i++) {
            if (!is_chosen(&modules[i], options) || (which == 1 && !ladders[i][0]))
                continue;
            ladders[i][which] = tenon_find(modules[i].family, run->libraries[which],
                                           which == 0 ? options->common.abi : TENON_ANY_VERSION,
                                           *first_error.text ? NULL : &first_error);
            found |= ladders[i][which] != NULL;
        }
        if (!found)
            peers_fail("%s", first_error.text);
    }
}

static void rank_main(const void *argument)
{
    run_t run = *(const run_t *)argument;
    const options_t *options = run.options;
    run.text = peers_rank() == 0 && !options->common.json ? run.out : NULL;
    run.sections = json_array();
    for (int i = 0; i < run.plugin_count; i++) {
        tenon_error_t error;
        run.libraries[i] = plugin_open(&run.plugins[i], &error);
        if (!run.libraries[i])
            peers_fail("%s", error.text);
    }
    tenon_ladder_t *ladders[MAX_MODULES][2] = {0};
    find_tables(&run, ladders);
    run.memory = make_memory(options);
    for (int i = 0; modules[i].family; i++) {
        if (ladders[i][0])
            run_suite(&run, &modules[i], ladders[i]);
        for (int which = 0; which < 2 && ladders[i][which]; which++)
            tenon_close(ladders[i][which]);
    }

    json_t *report = json_pack("{si si so}", "format", REPORT_FORMAT, "rounds", options->rounds,
                               "results", run.sections);
    if (peers_rank() == 0 && options->common.json) {
        json_dumpf(report, run.out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        fputc('\n', run.out);
        *run.has_reported = true;
    }
    if (ferror(run.out) || fflush(run.out) != 0)
        peers_fail("cannot write the report: %m");
    json_decref(report);
    free(run.memory.outgoing);
    free(run.memory.incoming);
}

static bool has_chosen_version(const plugin_t *plugin, const options_t *options)
{
    bool found = options->common.abi == TENON_ANY_VERSION;
    for (size_t i = 0; i < plugin->table_count; i++)
        found |= is_chosen(plugin->tables[i].module, options) &&
                 plugin->tables[i].version->number == options->common.abi;
    return found;
}

static exit_status_t bench(const options_t *options)
{
    static plugin_t plugins[2];
    run_t run = {.options = options, .plugins = plugins, .plugin_count = options->against ? 2 : 1};
    for (int i = 0; i < run.plugin_count; i++) {
        plugin_options_t survey = options->common;
        survey.plugin = i == 0 ? survey.plugin : options->against;
        plugin_survey(&plugins[i], &survey, TENON_ANY_VERSION);
        if (plugins[i].cause)
            return plugin_refuse(&plugins[i], &survey);
    }
    if (!has_chosen_version(&plugins[0], options))
        errx(EXIT_USAGE, "%s has no v%d to measure; `tenon inspect` lists its tables",
             plugins[0].path, options->common.abi);

    /* The ranks' own standard output is for what plugins print. */
    run.out = fdopen(dup(STDOUT_FILENO), "w");
    if (!run.out)
        err(EXIT_FAULT, "cannot write the report");
    run.has_reported = child_share(sizeof *run.has_reported);
    peers_work_t work = {rank_main, &run, options->common.timeout};
    exit_status_t status = peers_run(&work, plugins[0].problem, sizeof plugins[0].problem);
    fclose(run.out);
    if (options->common.json && plugins[0].problem[0] && !*run.has_reported) {
        plugins[0].cause = "failed";
        plugin_refuse(&plugins[0], &options->common);
    }
    child_unshare(run.has_reported, sizeof *run.has_reported);
    return status;
}

exit_status_t bench_command(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &plugin_argp}, {0}};
    static const struct argp parser = {
        .options = option_list,
        .parser = parse_option,
        .children = children,
        .args_doc = "PLUGIN",
        .doc = "Measure a network plugin by message size.\v"
               "It starts two ranks on this machine. Under mpirun or srun it uses the launcher's "
               "two instead, and so measures the network between them.",
    };
    options_t options = {0};
    parse_sizes("8-64M", &options);
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    if (options.rounds == 0)
        options.rounds = options.against ? 21 : 5;
    return bench(&options);
}

/* `tenon trace VIEW DIR...` */
#include "cli/command.h"

#include <argp.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/trace/view.h"

typedef struct {
    view_t *view;
    options_t options;
    const char *output;
    size_t run;
    char **paths;
    int path_count;
} request_t;

enum {
    SLOT = 256,
    RANK,
    RUN,
    HANDLE,
    ERRORS,
    ALL,
    JSON
};

static const struct argp_option flags[] = {
    {"slot", SLOT, "NAME", 0, "Only calls to this slot; summary then draws its histogram", 0},
    {"rank", RANK, "N", 0, "Only this rank", 0},
    {"run", RUN, "N", 0,
     "Of several runs, this one, counted from 1, or 'all'; by default the newest", 0},
    {"handle", HANDLE, "ADDRESS", 0, "Only calls that take or give this handle or request", 0},
    {"errors", ERRORS, NULL, 0, "Only calls that failed, violations and refusals", 0},
    {"all", ALL, NULL, 0, "For pending: list every process and wait, however many", 0},
    {"json", JSON, NULL, 0, "Print JSON; for show, an object a line", 0},
    {"output", 'o', "FILE", 0, "Write here, not to standard output", 0},
    {0},
};

static const char overview[] =
    "Read the traces that TENON_TRACE=DIR left.\v"
    "Views:\n"
    "  show       every call, in order of time\n"
    "  summary    calls, errors, bytes and times for each slot; who is late\n"
    "  pending    what each rank is waiting for, and the likely culprit\n"
    "  export     a timeline for Perfetto, as Chrome trace JSON";

static view_t *find_view(const char *name, const struct argp_state *state)
{
    static const struct {
        const char *name;
        view_t *view;
    } views[] = {{"show", show_view},
                 {"summary", summary_view},
                 {"pending", pending_view},
                 {"export", export_view}};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        if (strcmp(name, views[i].name) == 0)
            return views[i].view;
    argp_error(state, "there is no view '%s': give show, summary, pending or export", name);
    return NULL;
}

static uint64_t parse_number(const char *text, uint64_t least, uint64_t most, const char *what,
                             const struct argp_state *state)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (*text < '0' || *text > '9' || *end || errno || number < least || number > most)
        argp_error(state, "'%s' is not %s", text, what);
    return number;
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    request_t *request = state->input;
    options_t *options = &request->options;
    switch (key) {
    case SLOT:
        options->slot = text;
        break;
    case RANK:
        options->rank = (int)parse_number(text, 0, INT_MAX, "a rank", state);
        break;
    case RUN:
        request->run = strcmp(text, "all") == 0
                           ? ALL_RUNS
                           : parse_number(text, 1, INT_MAX, "a run's number, or 'all'", state);
        break;
    case HANDLE:
        options->handle = parse_number(text, 1, UINT64_MAX, "a handle, such as 0x7f12a0", state);
        break;
    case ERRORS:
        options->only_errors = true;
        break;
    case ALL:
        options->lists_all = true;
        break;
    case JSON:
        options->as_json = true;
        break;
    case 'o':
        request->output = text;
        break;
    case ARGP_KEY_ARGS:
        request->view = find_view(state->argv[state->next], state);
        request->paths = state->argv + state->next + 1;
        request->path_count = state->argc - state->next - 1;
        break;
    case ARGP_KEY_END:
        if (!request->path_count)
            argp_error(state, "give a view and a directory of traces");
        if (request->view == pending_view && is_filtered(options))
            argp_error(state, "pending has no filter but --rank");
        if (request->view == pending_view && request->run == ALL_RUNS)
            argp_error(state, "pending looks at one run");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static exit_status_t complain(exit_status_t status, const char *action, const char *path)
{
    fprintf(stderr, "tenon trace: cannot %s %s: %s\n", action, path, strerror(errno));
    return status;
}

/* A misspelt filter must not look like a clean trace. */
static bool check_filters(const trace_set_t *set, const options_t *options)
{
    bool has_rank = false;
    bool has_slot = !options->slot;
    for (const trace_t *trace = set->traces; trace < set->traces + set->count; trace++) {
        has_rank |= wants_trace(options, trace);
        for (uint32_t i = 0; !has_slot && i < trace->description->site_count; i++)
            has_slot = strcmp(trace->description->sites[i].name, options->slot) == 0;
    }
    if (!has_rank)
        fprintf(stderr, "tenon trace: there is no trace of rank %d\n", options->rank);
    if (!has_slot)
        fprintf(stderr, "tenon trace: no traced family has a slot '%s'\n", options->slot);
    return has_rank && has_slot;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Any trace counts, also one of another folder, or one that is too damaged to be read. */
static bool would_replace_trace(const request_t *request)
{
    struct stat status;
    if (stat(request->output, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char magic[sizeof TENON_TRACE_MAGIC] = "";
    FILE *file = fopen(request->output, "re");
    if (file) {
        (void)!fgets(magic, sizeof magic, file);
        fclose(file);
    }
    const char *suffix = strrchr(request->output, '.');
    bool is_trace = strcmp(magic, TENON_TRACE_MAGIC) == 0 ||
                    (suffix && strcmp(suffix, TENON_TRACE_SUFFIX) == 0);
    for (int i = 0; i < request->path_count; i++)
        is_trace |= is_same_file(request->output, request->paths[i]);
    return is_trace;
}

/* `pending` says the same in its report. */
static void warn_of_gaps(const request_t *request, const trace_set_t *set)
{
    for (const trace_t *it = set->traces; it < set->traces + set->count; it++)
        if (it->header.losses || it->is_stale)
            fprintf(stderr, "tenon trace: warning: %s is incomplete: %s\n", it->path,
                    trace_flaw(it));
    if (set->lost_count)
        fprintf(stderr, "tenon trace: warning: the traces are incomplete: %s\n",
                lost_figure(set).text);
    if (set->run_count > 1 && request->run == NEWEST_RUN)
        fprintf(stderr, "tenon trace: this is the newest of %zu runs; --run picks another\n",
                set->run_count);
}

/* A plain file is replaced only by a complete one. */
static exit_status_t write_file(request_t *request, trace_set_t *set)
{
    struct stat existing;
    bool is_special = lstat(request->output, &existing) == 0 && !S_ISREG(existing.st_mode);
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s.%d.part", request->output, getpid());
    FILE *out = is_special ? fopen(request->output, "we") : fopen(draft, "wxe");
    if (!out)
        return complain(EXIT_USAGE, "write", request->output);
    request->options.out = out;
    request->view(set, &request->options);
    bool has_failed = ferror(out);
    if (fclose(out) == 0 && !has_failed && (is_special || rename(draft, request->output) == 0))
        return EXIT_FINE;
    complain(EXIT_FAULT, "write", request->output);
    unlink(draft);
    return EXIT_FAULT;
}

static exit_status_t run(request_t *request, trace_set_t *set)
{
    if (request->output && would_replace_trace(request)) {
        fprintf(stderr, "tenon trace: %s is a trace, and -o would replace it\n", request->output);
        return EXIT_USAGE;
    }
    for (int i = 0; i < request->path_count; i++)
        if (!traces_add(set, request->paths[i]))
            return complain(EXIT_USAGE, "read", request->paths[i]);
    if (!set->count && set->lost_count) {
        fprintf(stderr, "tenon trace: the traces in %s are incomplete: %s\n", request->paths[0],
                lost_figure(set).text);
        return EXIT_FAULT;
    }
    if (!set->count) {
        fprintf(stderr,
                "tenon trace: there is no trace in %s. A job leaves one if TENON_TRACE is set, "
                "and it loads Tenon's profiler, a wrapped plugin or one that was built with "
                "-Dtracing=true.\n",
                request->paths[0]);
        return EXIT_FAULT;
    }
    if (!traces_arrange(set, request->run)) {
        fprintf(stderr, "tenon trace: there is no run %zu: the newest is %zu\n", request->run,
                set->run_count);
        return EXIT_USAGE;
    }
    if (request->view != pending_view)
        warn_of_gaps(request, set);
    if (!check_filters(set, &request->options))
        return EXIT_USAGE;
    if (request->output)
        return write_file(request, set);
    request->view(set, &request->options);
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_FINE
                                                  : complain(EXIT_FAULT, "write", "the output");
}

exit_status_t trace_command(int argc, char **argv)
{
    const struct argp parser = {
        .options = flags, .parser = parse_flag, .args_doc = "VIEW DIR...", .doc = overview};
    request_t request = {.options = {.rank = TENON_NO_RANK, .out = stdout}};
    argp_parse(&parser, argc, argv, 0, NULL, &request);

    /* Every trace stays open, and a large job has more than the usual 1024. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }

    trace_set_t set = {0};
    exit_status_t status = run(&request, &set);
    traces_close(&set);
    return status;
}

#include "cli/check/runner.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Static_assert(CHECK_MAX_RANKS <= CHILD_MAX_RANKS, "each rank is a child");

/* One run of one or more rules, in memory that the ranks and their parent share. */
typedef struct {
    const subject_t *subject;
    const check_rule_t *rules;
    size_t count;
    bool validated;
    bool exits;

    atomic_size_t current;
    atomic_bool warned;
    atomic_bool decided;
    atomic_bool is_restartable;
    atomic_uint barriers[CHECK_MAX_RANKS];
    char gathered[CHECK_MAX_RANKS][CHECK_MAX_GATHER];
    outcome_t outcomes[];
} run_t;

static run_t *run;
static check_t self;
const check_t *const check = &self;

const subject_t *check_subject(void)
{
    return run->subject;
}

static void record(verdict_t verdict, const char *format, va_list arguments)
{
    outcome_t *outcome = &run->outcomes[run->current];
    outcome->verdict = verdict;
    outcome->rank = self.rank;
    vsnprintf(outcome->message, sizeof outcome->message, format, arguments);
    snprintf(outcome->call, sizeof outcome->call, "%s", child_last_call());
}

static _Noreturn void decide(verdict_t verdict, const char *format, va_list arguments)
{
    /* Whoever came first ends the run. */
    while (atomic_exchange(&run->decided, true))
        pause();
    run->warned = true;
    record(verdict, format, arguments);
    child_stop();
}

// NOLINTBEGIN(clang-analyzer-valist.Unterminated): the process ends
void check_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    decide(VERDICT_FAIL, format, arguments);
}

void check_skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    decide(VERDICT_NOT_TESTED, format, arguments);
}
// NOLINTEND(clang-analyzer-valist.Unterminated)

void check_warn(const char *format, ...)
{
    if (atomic_exchange(&run->warned, true))
        return;
    va_list arguments;
    va_start(arguments, format);
    record(VERDICT_WARNING, format, arguments);
    va_end(arguments);
}

void check_suffices(void)
{
    if (self.rank == 0)
        run->outcomes[run->current].suffices = true;
}

void check_restartable(bool is_restartable)
{
    run->is_restartable = is_restartable;
}

bool has_name(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return true;
    return false;
}

bool check_has_failed(const char *rule)
{
    return run && has_name(run->subject->failed, rule);
}

void check_enter(const char *format, ...)
{
    char call[CHILD_CALL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call, sizeof call, format, arguments);
    va_end(arguments);
    child_enter(call);
}

int64_t check_leave(int64_t result)
{
    child_leave();
    check_guards();
    return result;
}

void check_await(const char *format, ...)
{
    char what[CHILD_CALL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    child_await(what);
}

void check_hurry(double seconds)
{
    child_extend(seconds);
}

void check_barrier(void)
{
    unsigned arrived = ++run->barriers[self.rank];
    child_await(""); /* so that the rank that is late gets the blame */
    for (int rank = 0; rank < self.ranks; rank++)
        while (run->barriers[rank] < arrived && !child_has_finished(rank))
            usleep(200);
}

void check_gather(const void *mine, void *all, size_t size)
{
    CHECK(size <= CHECK_MAX_GATHER, "the rule itself is wrong: it gathers %zu bytes", size);
    memcpy(run->gathered[self.rank], mine, size);
    check_barrier();
    for (int rank = 0; rank < self.ranks; rank++)
        memcpy((char *)all + (size_t)rank * size, run->gathered[rank], size);
    check_barrier();
}

void check_die(void)
{
    child_vanish();
}

void check_reload(void)
{
    check_enter("dlclose()");
    CHECK(check_leave(dlclose(self.library)) == 0, "failed: %s", dlerror());
    tenon_error_t error;
    self.library = plugin_open(run->subject->plugin, &error);
    self.table = self.library ? plugin_own_table(self.library, run->subject->table, &error) : NULL;
    CHECK(self.table, "%s", error.text);
}

/* The host's faults are the rule's own doing, and may be on purpose. */
static void on_violation(const tenon_violation_t *violation)
{
    CHECK(!violation->blames_plugin, "%s", violation->text);
}

/* The variable is set only while our own ladder starts, for the plugin may have a layer too. */
static const void *validated_table(tenon_error_t *error)
{
    const plugin_table_t *table = run->subject->table;
    const char *setting = getenv("TENON_VALIDATE");
    setenv("TENON_VALIDATE", "1", 1);
    table->module->exports->report_to(on_violation);
    check_enter("%s", table->symbol);
    tenon_ladder_t *ladder = tenon_find(table->family, self.library, table->version->number, error);
    check_leave(0);
    if (!setting)
        unsetenv("TENON_VALIDATE");
    return ladder ? tenon_table(ladder, table->version->number, error) : NULL;
}

static int at_least_one(int number)
{
    return number > 0 ? number : 1;
}

static void run_rank(int rank, void *argument)
{
    run = argument;
    const subject_t *subject = run->subject;
    self = (check_t){
        .version = subject->table->version,
        .timeout = subject->timeout,
        .device = subject->device,
        .rank = rank,
        .ranks = run->exits ? 1 : at_least_one(run->rules->ranks),
        .is_inspection = subject->is_inspection,
    };
    stack_begin(__builtin_frame_address(0));

    tenon_error_t error;
    self.library = plugin_open(subject->plugin, &error);
    CHECK(self.library, "%s", error.text);
    self.table = run->validated ? validated_table(&error)
                                : plugin_own_table(self.library, subject->table, &error);
    /* An entry point may decline, as `init` may, where the plugin's hardware is absent. */
    if (!self.table)
        check_skip("%s", error.text);

    for (size_t i = 0; i < run->count; i++) {
        if (i > 0) {
            run->current = i;
            run->warned = false;
            child_await("");
        }
        child_extend(subject->timeout * at_least_one(run->rules[i].patience));
        run->rules[i].run();
        check_guards();
    }
    if (run->exits)
        child_exit();
}

static size_t run_together(const run_t *wanted, outcome_t *outcomes)
{
    size_t size = sizeof(run_t) + wanted->count * sizeof(outcome_t);
    run_t *shared = child_share(size);
    memcpy(shared, wanted, sizeof *wanted);
    child_result_t result = child_run(&(child_job_t){
        .run = run_rank,
        .argument = shared,
        .ranks = wanted->exits ? 1 : wanted->rules->ranks,
        .seconds = wanted->subject->timeout,
        .shows_output = wanted->subject->shows_output,
    });

    size_t reached = shared->current + 1;
    memcpy(outcomes, shared->outcomes, reached * sizeof *outcomes);
    outcome_t *last = &outcomes[reached - 1];
    last->is_restartable = shared->is_restartable;
    child_unshare(shared, size);

    if (result.end != CHILD_FINISHED) {
        last->verdict = VERDICT_FAIL;
        last->has_died = true;
        last->rank = result.rank;
        memcpy(last->message, result.reason, sizeof result.reason);
        memcpy(last->call, result.call, sizeof result.call);
    }
    memcpy(last->output, result.output, sizeof result.output);
    return reached;
}

outcome_t run_rule(const subject_t *subject, const check_rule_t *rule, bool validated)
{
    outcome_t outcome;
    run_together(&(run_t){.subject = subject, .rules = rule, .count = 1, .validated = validated},
                 &outcome);
    return outcome;
}

size_t run_steps(const subject_t *subject, const check_rule_t *steps, size_t count,
                 outcome_t *outcomes)
{
    return run_together(
        &(run_t){
            .subject = subject, .rules = steps, .count = count, .validated = true, .exits = true},
        outcomes);
}

/*
 * What a suite is written against. docs/suites.md walks through one.
 *
 * A suite is a list of rules for one family. `tenon check` runs each rule, at each version that the
 * plugin exports, in fresh child processes with a time limit. A rule that returns has passed. One
 * that crashes or runs out of time has failed, in the call that it made last. The process ends
 * with the rule, so a rule need not release anything.
 */
#ifndef TENON_SUITES_CHECK_H
#define TENON_SUITES_CHECK_H

#include <sched.h>

#include "description.h"
#include "runtime/core/tenon.h"
#include "runtime/module/caller.h"

/* The command exports these functions. The prefix keeps a plugin's own from binding to them. */
#define FROM_TENON(name) __asm__("tenon_" #name)
#define CHECK_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#pragma GCC visibility push(default)

typedef struct {
    const tenon_version_t *version;
    const void *table; /* the plugin's own, with no step in between */
    void *library;     /* from dlopen */
    int device;        /* from --device */
    double timeout;    /* from --timeout */
    int rank;
    int ranks;
    bool is_inspection; /* by `tenon inspect`, which wants all that the plugin logs */
} check_t;

typedef struct {
    const char *name;    /* lower case, with hyphens; users pick rules by it */
    const char *summary; /* what has to hold, as a sentence */
    void (*run)(void);
    int since;      /* the oldest version that it applies to; 0 for all */
    int until;      /* the newest; 0 for all */
    int ranks;      /* processes that run it together; 0 for one */
    int patience;   /* its time limit, in multiples of --timeout; 0 for one */
    bool advisory;  /* breaking it is only a warning */
    bool essential; /* if it ends before check_suffices, the rules after it are not tested */
    bool typical;   /* plain, correct use: the rule `contract` repeats it under validation */
    /* An earlier rule. If that one fails or is not tested, this one is not tested. */
    const char *needs;
} check_rule_t;

/* Any member may be left out. */
typedef struct {
    const check_rule_t *rules;
    size_t rule_count;
    /*
     * For a plugin that starts once per job, with its ranks from a launcher such as mpirun: the
     * rules are steps, run in order in one process and under validation, so they can share state.
     * Each has its own time limit. One that fails ends the job: see check_restartable.
     */
    bool one_process;
    /* `tenon check` sets this variable to this value, unless the user has set it. */
    const char *setting[2];
    /* Does to the environment what the host does before it loads a plugin, with check_setting. */
    void (*read_settings)(void);

    /* For `tenon inspect`. `start` makes the call in which a plugin may fill in its table. */
    int64_t (*start)(void);
    int (*count_devices)(void);
    void (*describe_device)(int device); /* through check_describe */

    const struct bench_suite *bench;
} check_suite_t;

/* Each suite defines this. */
extern const check_suite_t tenon_suite;
#define CHECK_RULES(array) .rules = (array), .rule_count = COUNT_OF(array)

/* What this process is checking. */
extern const check_t *const check FROM_TENON(check);

/* Verdicts. Any thread of any rank may give one. */

/* Ends the rule, on every rank. The report names the call that this thread made last. */
CHECK_PRINTF(1) _Noreturn void check_fail(const char *format, ...) FROM_TENON(check_fail);
/* Ends the rule as not tested: no device, say, or an optional slot that is empty. */
CHECK_PRINTF(1) _Noreturn void check_skip(const char *format, ...) FROM_TENON(check_skip);
/* The rule goes on, and ends as a warning unless it fails. The first warning is kept. */
CHECK_PRINTF(1) void check_warn(const char *format, ...) FROM_TENON(check_warn);

#define CHECK(condition, ...) ((condition) ? (void)0 : check_fail(__VA_ARGS__))

/* So that one fault hides little else. */

/* An essential rule has shown what later rules need. They run, however it ends. */
void check_suffices(void) FROM_TENON(check_suffices);
/* Whether an earlier rule has failed or is waived, so that this one can avoid the same fault. */
bool check_has_failed(const char *rule) FROM_TENON(check_has_failed);
/* For steps: whether the job can be run again without a step that fails. At first it cannot. */
void check_restartable(bool is_restartable) FROM_TENON(check_restartable);

/* For read_settings: sets a variable unless it is set, and notes for the report where it is from.
 */
void check_setting(const char *name, const char *value, const char *file, int line)
    FROM_TENON(check_setting);

/* Calls, for a file that includes <family>_callers.h. Any name that a version has had will do. */

/*
 * CALL(open, .path = "a", .file = OUTPUT(file)) gives the slot's result. An argument that the
 * plugin's version lacks is not passed. One that is left out is the spec's default, or else 0.
 */
#define CALL(slot, ...)                                                                            \
    tenon_call_##slot((tenon_arguments_of_##slot){TENON_UNSET_IN_##slot, __VA_ARGS__})
#define CALL_OK(...) check_succeeded(CALL(__VA_ARGS__))

/* Whether the plugin's version has the slot; and whether the plugin has also filled it in. */
#define EXISTS(slot) check_exists(TENON_NAME_OF_##slot)
#define HAS(slot) check_has(TENON_NAME_OF_##slot)

/* The value, at the plugin's version, of a `fact` in the contract. */
#define FACT(name) TENON_FACT_##name

/* A pointer to a guarded copy of a variable or an array, which is copied back after the call. */
#define LEND(variable) check_lend(&(variable), sizeof(variable), false, "`" #variable "`")
#define LEND_ARRAY(array, count)                                                                   \
    check_lend(array, (size_t)(count) * sizeof *(array), false, "`" #array "`")
/* The same for a variable that a call has to write, if it succeeds. */
#define OUTPUT(variable) check_lend(&(variable), sizeof(variable), true, "`" #variable "`")

static inline bool check_exists(const char *slot)
{
    return slot != NULL;
}

bool check_has(const char *slot) FROM_TENON(check_has);
void *check_lend(void *home, size_t size, bool is_output, const char *name) FROM_TENON(check_lend);
/* Fails the rule unless `result` is the family's for success. */
void check_succeeded(int64_t result) FROM_TENON(check_succeeded);
/* Its name in the spec, or else its number. */
const char *check_result_name(int64_t result) FROM_TENON(check_result_name);
/* The value of a member of the table that is an unsigned integer. */
uint64_t check_member(const char *name) FROM_TENON(check_member);

/* Put these around any other code of the plugin's. The second gives `result` back. */
CHECK_PRINTF(1) void check_enter(const char *format, ...) FROM_TENON(check_enter);
int64_t check_leave(int64_t result) FROM_TENON(check_leave);

/* Fails if a pointer from the plugin leads into the stack, where nothing outlasts its call. */
void check_lasting(const void *pointer, const char *name) FROM_TENON(check_lasting);

/* Closes the library and opens it again. */
void check_reload(void) FROM_TENON(check_reload);

/* What the rule waits for from now on, such as "the signal": named if its time runs out. */
CHECK_PRINTF(1) void check_await(const char *format, ...) FROM_TENON(check_await);
/* From now, the rule has only this long. */
void check_hurry(double seconds) FROM_TENON(check_hurry);
/* Belongs in every polling loop, so that a peer on the same core gets to run. */
#define check_yield() ((void)sched_yield())
double monotonic_seconds(void) FROM_TENON(monotonic_seconds);

/* Buffers. The rule fails at the end of a call if a guard byte has changed. */

#define CHECK_POISON 0xa5

/* `size` bytes of CHECK_POISON, aligned to 64, between guard bytes. `name` is a constant. */
void *check_buffer(size_t size, const char *name) FROM_TENON(check_buffer);
void check_release(void *data) FROM_TENON(check_release);
/* Whether all the bytes are still CHECK_POISON. */
bool check_unwritten(const void *data, size_t size) FROM_TENON(check_unwritten);
/* Writes a pattern that depends on `seed` and on the position; fails unless it is there. */
void check_fill(void *data, size_t size, unsigned seed) FROM_TENON(check_fill);
void check_filled(const void *data, size_t size, unsigned seed, const char *name)
    FROM_TENON(check_filled);

/* Structs, in the layout of the plugin's version. */

/* A struct, or a field of one. With no `data`, the plugin's version does not have it. */
typedef struct {
    const tenon_type_t *type;
    char *data;
    size_t count; /* of elements in use */
    size_t room;  /* for elements */
} check_value_t;

/* A buffer with the struct that a parameter leads to. It holds the spec's defaults, or zeros. */
#define STRUCT(slot, param) check_struct(TENON_TYPE_OF_##slot##_##param, "`" #param "`")

check_value_t check_struct(int type, const char *name) FROM_TENON(check_struct);
/* `path` is a field's name, or leads further in, as "group.members.0" does. */
check_value_t check_field(check_value_t value, const char *path) FROM_TENON(check_field);
/* An integer or a pointer. A field that the version lacks reads as 0, and ignores a new value. */
int64_t check_get(check_value_t value, const char *path) FROM_TENON(check_get);
void check_set(check_value_t value, const char *path, int64_t number) FROM_TENON(check_set);
const char *check_get_string(check_value_t value, const char *path) FROM_TENON(check_get_string);
/* Whether any part of it that is in use is still CHECK_POISON. */
bool check_has_poison(check_value_t value) FROM_TENON(check_has_poison);

/* For describe_device: reports every field of a struct, or one property. A later one replaces it.
 */
void check_describe(check_value_t value) FROM_TENON(check_describe);
void check_describe_string(const char *name, const char *text) FROM_TENON(check_describe_string);
void check_describe_number(const char *name, int64_t number) FROM_TENON(check_describe_number);

/* Ranks, for a rule that has several. Each has loaded the plugin by itself. */

#define CHECK_MAX_RANKS 8
#define CHECK_MAX_GATHER 1024

void check_barrier(void) FROM_TENON(check_barrier);
/* `all` receives `size` bytes from each rank, in rank order. */
void check_gather(const void *mine, void *all, size_t size) FROM_TENON(check_gather);
/* This rank is killed on the spot, which is no fault. Later barriers do not wait for it. */
_Noreturn void check_die(void) FROM_TENON(check_die);

#pragma GCC visibility pop

#endif

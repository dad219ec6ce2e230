/* Runs rules in child processes, and implements what check.h promises them. */
#ifndef TENON_CLI_CHECK_RUNNER_H
#define TENON_CLI_CHECK_RUNNER_H

#include "cli/child.h"
#include "cli/plugin.h"
#include "suites/check.h"

typedef enum {
    VERDICT_PASS,
    VERDICT_WARNING,
    VERDICT_FAIL,
    VERDICT_NOT_TESTED,
    VERDICT_WAIVED
} verdict_t;

typedef struct {
    verdict_t verdict;
    bool has_died; /* it crashed, or ran out of time */
    bool suffices; /* see check_suffices */
    bool is_restartable;
    const char *depends_on; /* the rule because of which this one was not run */
    char message[1024];
    char call[CHILD_CALL_SIZE];
    int rank;
    char output[sizeof(((child_result_t *)NULL)->output)];
} outcome_t;

typedef struct {
    const plugin_t *plugin;
    const plugin_table_t *table;
    int device;
    double timeout;
    bool shows_output;
    bool is_inspection;
    const json_t *failed; /* the names of rules that have failed or are waived */
} subject_t;

/* With `validated`, the rule sees the table through the layer, and any violation breaks it. */
outcome_t run_rule(const subject_t *subject, const check_rule_t *rule, bool validated);

/* For a suite that is `one_process`. Gives how many steps were reached, each with its outcome. */
size_t run_steps(const subject_t *subject, const check_rule_t *steps, size_t count,
                 outcome_t *outcomes);

/* For a rule: what it is being run on. */
const subject_t *check_subject(void);

/* Whether an array of strings has `name`. */
bool has_name(const json_t *names, const char *name);

/* Notes that the frames of this thread's rules lie below `top`. */
void stack_begin(const void *top);
/* Fails the rule if an output of the call that has just returned points into that call's frames. */
void stack_check_output(const void *output, size_t size, const char *name, const void *caller);
/* Overwrites the frames of the call that has just returned. */
void stack_reuse(void);

/* Fails the rule if a guard byte of any buffer has changed. */
void check_guards(void);

#endif

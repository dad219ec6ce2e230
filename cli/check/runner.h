/* Runs rules in child processes, and implements what check.h promises them. */
#ifndef TENON_TOOLS_CHECK_RUNNER_H
#define TENON_TOOLS_CHECK_RUNNER_H

#include "cli/child.h"
#include "cli/plugin.h"
#include "suites/check.h"

typedef enum {
    VERDICT_PASS,
    VERDICT_WARNING,
    VERDICT_FAIL,
    VERDICT_NOT_TESTED
} verdict_t;

typedef struct {
    verdict_t verdict;
    bool has_died; /* it crashed, or ran out of time */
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
} subject_t;

/* With `validated`, the rule sees the table through the layer, and any violation breaks it. */
outcome_t run_rule(const subject_t *subject, const check_rule_t *rule, bool validated);

/* For a suite that is `one_process`. Gives how many steps were reached, each with its outcome. */
size_t run_steps(const subject_t *subject, const check_rule_t *steps, size_t count,
                 outcome_t *outcomes);

/* For a rule: what it is being run on. */
const subject_t *check_subject(void);

/* Fails the rule if a guard byte of any buffer has changed. */
void check_guards(void);

#endif

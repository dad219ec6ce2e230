/* Checks one table: decides which rules run, given the user's choice and what has failed. */
#ifndef TENON_CLI_CHECK_TABLE_H
#define TENON_CLI_CHECK_TABLE_H

#include "cli/check/runner.h"

typedef struct {
    json_t *rules;  /* names from --rule; if there are none, all rules are wanted */
    json_t *waived; /* names from --skip */
    bool shows_progress;
} selection_t;

/* Gives the table's part of the report. */
json_t *check_table(subject_t subject, const selection_t *selection);

#endif

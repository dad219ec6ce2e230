/* The report of `tenon check`. */
#ifndef TENON_CLI_CHECK_REPORT_H
#define TENON_CLI_CHECK_REPORT_H

#include "cli/check/runner.h"

/* The part of the report on one table. */
json_t *report_table(const plugin_table_t *table);
void report_rule(json_t *table, const check_rule_t *rule, const outcome_t *outcome);

/* Sums the table up. Unless `tested`, its rules were cut short, and it cannot pass. */
void report_conclude_table(json_t *table, bool tested);
verdict_t report_conclude(json_t *report);

/* Of a rule, a table or the whole. */
verdict_t verdict_of(const json_t *part);

/* With no report, the file is emptied. If it cannot be written, says why and gives false. */
bool write_junit(const char *path, const json_t *report);

/* Rules that passed are only counted, unless `verbose`. */
void print_table(const json_t *table, bool verbose);
void print_conclusion(const json_t *report);

#endif

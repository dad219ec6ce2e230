/* The rules that every family has, which need nothing but its spec. */
#ifndef TENON_CLI_CHECK_GENERIC_H
#define TENON_CLI_CHECK_GENERIC_H

#include "suites/check.h"

/* These run before the family's own suite. */
extern const check_suite_t generic_suite;

/* This one runs after it, and has no `run` of its own: it repeats the rules marked `typical`. */
extern const check_rule_t contract_rule;

#endif

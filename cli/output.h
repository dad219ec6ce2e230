/* Printing reports. A report is built as JSON; its text form is printed from that. */
#ifndef TENON_CLI_OUTPUT_H
#define TENON_CLI_OUTPUT_H

#include <jansson.h>

typedef enum {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_GOOD,
    COLOUR_BAD,
    COLOUR_DOUBT
} colour_t;

/* The escape sequence; empty unless stdout is a terminal and NO_COLOR is unset. */
const char *colour(colour_t colour);

/* One line on a terminal, which the next call replaces. NULL erases it. */
void show_progress(const char *text);

/*
 * A string from a plugin or a path, which may be any bytes. Those that are not UTF-8, and control
 * characters but for tab and newline, become '?'. NULL gives null.
 */
json_t *foreign_string(const char *text);
/* The same for an array, which need not hold a NUL. */
json_t *foreign_chars(const char *text, size_t size);

/* The string at `key`, or "". */
const char *string_at(const json_t *object, const char *key);

void print_indented(int indent, const char *lines);
void print_as_json(const json_t *report);

#endif

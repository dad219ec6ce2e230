#include "cli/output.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool on_terminal(void)
{
    const char *term = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(term && strcmp(term, "dumb") == 0);
}

const char *colour(colour_t colour)
{
    static const char *const codes[] = {"\033[0m", "\033[1m", "\033[32m", "\033[1;31m", "\033[33m"};
    const char *refused = getenv("NO_COLOR");
    return on_terminal() && !(refused && *refused) ? codes[colour] : "";
}

void show_progress(const char *text)
{
    if (!on_terminal())
        return;
    printf("\r\033[K%s", text ? text : "");
    fflush(stdout);
}

json_t *foreign_string(const char *text)
{
    return foreign_chars(text, text ? strlen(text) : 0);
}

json_t *foreign_chars(const char *text, size_t size)
{
    char *copy = text ? strndup(text, size) : NULL;
    if (!copy)
        return json_null();
    for (char *c = copy; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\n' && *c != '\t') || *c == '\x7f')
            *c = '?';
    /* U+FFFE and U+FFFF are UTF-8, but XML has no way to write them. */
    for (char *c = copy; (c = strstr(c, "\xef\xbf")); c += 2)
        if (c[2] == '\xbe' || c[2] == '\xbf')
            memset(c, '?', 3);
    json_t *string = json_string(copy);
    if (!string) {
        for (char *c = copy; *c; c++)
            if (*c & 0x80)
                *c = '?';
        string = json_string(copy);
    }
    free(copy);
    return string;
}

const char *string_at(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

void print_indented(int indent, const char *lines)
{
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        if (length > 0)
            printf("%*s%.*s\n", indent, "", (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

void print_as_json(const json_t *report)
{
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(7));
    putchar('\n');
}

#include "tests/nvidia/rig/script.h"

#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#define BLANKS " \t\r\n"

static const char *const actions[] = {
    [DO_CREATE] = "create",
    [DO_SPLIT] = "split",
    [DO_DESTROY] = "destroy",
    [DO_ABORT] = "abort",
    [DO_SEND] = "send",
    [DO_RECV] = "recv",
    [DO_ALL_TO_ALL] = "all-to-all",
    [DO_ALL_REDUCE] = "all-reduce",
    [DO_REDUCE] = "reduce",
    [DO_REDUCE_SCATTER] = "reduce-scatter",
    [DO_ALL_GATHER] = "all-gather",
    [DO_BROADCAST] = "broadcast",
    [DO_SLEEP] = "sleep",
    [DO_BARRIER] = "barrier",
    [DO_EXIT] = "exit",
    [DO_KILL] = "kill",
};
static const char *const types[] = {
    [TYPE_UINT8] = "uint8",     [TYPE_INT32] = "int32",     [TYPE_INT64] = "int64",
    [TYPE_FLOAT32] = "float32", [TYPE_FLOAT64] = "float64",
};
static const char *const operators[] = {
    [OPERATOR_SUM] = "sum", [OPERATOR_MAX] = "max", [OPERATOR_MIN] = "min"};
static const char *const answers[] = {"no", "yes"};

long parse_number(const char *what, const char *text, long least, long most)
{
    char *end;
    long number = strtol(text, &end, 10);
    long unit = *end == 'K' ? 1 << 10 : *end == 'M' ? 1 << 20 : 1;
    if (end == text || end[unit > 1] || number < 0 || number > most / unit || number * unit < least)
        errx(2, "%s: '%s' is not a number from %ld to %ld", what, text, least, most);
    return number * unit;
}

static int choose(const step_t *step, const char *word, const char *const *names, int count)
{
    char list[256] = "";
    for (int i = 0; i < count; i++) {
        if (!names[i])
            continue;
        if (strcmp(word, names[i]) == 0)
            return i;
        strncat(list, " ", sizeof list - strlen(list) - 1);
        strncat(list, names[i], sizeof list - strlen(list) - 1);
    }
    errx(2, "%s: '%s' is none of:%s", step->text, word, list);
}

static int comm_number(const step_t *step, const char *name)
{
    static const char *names[MOST_COMMS] = {"world"};
    for (int i = 0; i < MOST_COMMS; i++) {
        if (!names[i] && !(names[i] = strdup(name)))
            err(EXIT_FAILURE, "strdup");
        if (strcmp(names[i], name) == 0)
            return i;
    }
    errx(2, "%s: a script can name %d communicators", step->text, MOST_COMMS);
}

/* Such as 0,2-3. */
static uint64_t parse_ranks(const step_t *step, char *list, int ranks)
{
    uint64_t set = 0;
    for (char *range; (range = strsep(&list, ","));) {
        long first = parse_number(step->text, strsep(&range, "-"), 0, ranks - 1);
        long last = range ? parse_number(step->text, range, first, ranks - 1) : first;
        while (first <= last)
            set |= UINT64_C(1) << first++;
    }
    return set;
}

static void parse_operand(step_t *step, const char *word)
{
    if (!word)
        errx(2, "%s: %s is missing", step->text, step->action <= DO_ABORT ? "a name" : "a number");
    if (step->action == DO_SPLIT)
        step->child = comm_number(step, word);
    else if (step->action <= DO_ABORT)
        step->comm = comm_number(step, word);
    else
        step->amount = (size_t)parse_number(step->text, word, 0, INT_MAX);
}

static void parse_option(step_t *step, char *value, int ranks)
{
    enum {
        COMM,
        COLORS,
        TYPE,
        OP,
        ROOT,
        PEER,
        TIMES,
        WAIT
    };
    static const char *const keys[] = {"comm", "colors", "type",  "op",
                                       "root", "peer",   "times", "wait"};
    int key = choose(step, strsep(&value, "="), keys, COUNT(keys));
    if (!value)
        errx(2, "%s: %s= needs a value", step->text, keys[key]);
    switch (key) {
    case COMM:
        step->comm = comm_number(step, value);
        break;
    case COLORS:
        step->colors = (int)parse_number(step->text, value, 1, ranks);
        break;
    case TYPE:
        step->type = choose(step, value, types, COUNT(types));
        break;
    case OP:
        step->op = choose(step, value, operators, COUNT(operators));
        break;
    case ROOT:
        step->root = (int)parse_number(step->text, value, 0, ranks - 1);
        break;
    case PEER:
        step->peer = (int)parse_number(step->text, value, 0, ranks - 1);
        break;
    case TIMES:
        step->times = (int)parse_number(step->text, value, 1, INT_MAX);
        break;
    default:
        step->waits = choose(step, value, answers, COUNT(answers));
    }
}

step_t step_parse(const char *text, int ranks)
{
    step_t step = {.text = text,
                   .ranks = UINT64_MAX >> (MOST_RANKS - ranks),
                   .colors = 1,
                   .type = TYPE_INT32,
                   .peer = -1,
                   .times = 1,
                   .waits = true};
    char *copy = strdup(text), *rest = copy;
    if (!copy)
        err(EXIT_FAILURE, "strdup");
    if (strchr(rest, ':'))
        step.ranks = parse_ranks(&step, strsep(&rest, ":"), ranks);

    const char *action = strtok(rest, BLANKS);
    step.action = choose(&step, action ? action : "", actions, COUNT(actions));
    if (step.action <= DO_SLEEP)
        parse_operand(&step, strtok(NULL, BLANKS));
    for (char *option; (option = strtok(NULL, BLANKS));)
        parse_option(&step, option, ranks);
    if ((step.action == DO_SEND || step.action == DO_RECV) && step.peer < 0)
        errx(2, "%s: peer= is missing", text);
    free(copy);
    return step;
}

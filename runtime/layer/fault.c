/*
 * TENON_FAULT: a list of rules, separated by commas.
 *
 *   [FAMILY.]SLOT=ACTION[@N | @N+ | @P%][/rank=R][/seed=S]
 *
 * where an ACTION is a result, `delay:TIME`, `hang` or `stall`.
 */
#include "fault.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "identity.h"
#include "process.h"

typedef enum {
    RETURN,
    DELAY,
    HANG,
    STALL
} action_t;

struct tenon_fault {
    char *text; /* the strings below point into it */
    const char *family;
    const char *slot;
    const char *result;
    action_t action;
    uint64_t delay_ns;
    uint64_t first_call;
    uint64_t last_call;
    double probability;
    uint64_t seed;
    int64_t rank;
    uint64_t calls;
    tenon_fault_t *next;
};

/* Ends `text` at the separator, and gives what followed it or NULL. */
static char *split(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

static bool parse_count(const char *text, const char *suffix, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno && strcmp(end, suffix) == 0;
}

/* Not strtod, whose decimal point depends on the host's locale. */
static bool parse_decimal(const char *text, const char *suffix, double *number)
{
    double scale = 1;
    bool has_point = false;
    *number = 0;
    if (!isdigit((unsigned char)*text))
        return false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !has_point); text++) {
        scale *= has_point ? 10 : 1;
        has_point |= *text == '.';
        *number = *text == '.' ? *number : *number * 10 + (*text - '0');
    }
    *number /= scale;
    return strcmp(text, suffix) == 0;
}

static bool parse_delay(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        double number;
        if (parse_decimal(text, units[i].name, &number) && number <= 1e9) {
            *ns = (uint64_t)(number * units[i].ns);
            return true;
        }
    }
    return false;
}

static bool parse_when(tenon_fault_t *fault, const char *text)
{
    double percent;
    if (parse_decimal(text, "%", &percent)) {
        fault->probability = percent / 100;
        return percent <= 100;
    }
    if (parse_count(text, "", &fault->first_call))
        fault->last_call = fault->first_call;
    else if (!parse_count(text, "+", &fault->first_call))
        return false;
    return fault->first_call > 0;
}

static bool parse_option(tenon_fault_t *fault, char *name)
{
    const char *text = split(name, '=');
    uint64_t value;
    if (!text || !parse_count(text, "", &value))
        return false;
    if (strcmp(name, "seed") == 0)
        fault->seed = value;
    else if (strcmp(name, "rank") == 0 && value <= INT_MAX)
        fault->rank = (int64_t)value;
    else
        return false;
    return true;
}

/* Gives what is wrong with the rule's form, or NULL. */
static const char *parse_rule(tenon_fault_t *fault)
{
    char *options = split(fault->text, '/');
    char *when = split(fault->text, '@');
    char *action = split(fault->text, '=');
    char *slot = split(fault->text, '.');
    fault->family = slot ? fault->text : NULL;
    fault->slot = slot ? slot : fault->text;
    if (!action)
        return "write SLOT=ACTION@N";

    const char *argument = split(action, ':');
    if (argument || strcmp(action, "delay") == 0) {
        fault->action = DELAY;
        if (!argument || strcmp(action, "delay") != 0 || !parse_delay(argument, &fault->delay_ns))
            return "write a delay as delay:250us, delay:10ms or delay:2s";
    } else if (strcmp(action, "hang") == 0) {
        fault->action = HANG;
    } else if (strcmp(action, "stall") == 0) {
        fault->action = STALL;
    }
    fault->result = action;

    if (when && !parse_when(fault, when))
        return "after '@' write N (that call, counted from 1), N+ (from then on) or P% (at random)";
    for (char *rest; options; options = rest) {
        rest = split(options, '/');
        if (!parse_option(fault, options))
            return "after '/' write rank=R or seed=S";
    }
    return NULL;
}

static const tenon_type_t *result_type(const tenon_site_t *site)
{
    return site->params[site->param_count - 1].type;
}

static bool takes_number(const tenon_type_t *type)
{
    return type->form != TENON_VOID && type->form != TENON_STRUCT && type->form != TENON_FLOAT;
}

static bool find_result(const tenon_site_t *site, const char *name, uint64_t *result)
{
    const tenon_type_t *type = result_type(site);
    *result = 0;
    if (!takes_number(type))
        return false;
    for (uint32_t i = 0; i < type->item_count; i++) {
        if (strcmp(type->items[i].name, name) == 0) {
            *result = (uint64_t)type->items[i].value;
            return true;
        }
    }
    if (type->form == TENON_POINTER && strcmp(name, "NULL") == 0)
        return true;
    bool is_negative = *name == '-';
    if (!parse_count(name + is_negative, "", result))
        return false;
    bool fits = type->size >= 8 || *result >> 8 * type->size == 0;
    *result = is_negative ? -*result : *result;
    return fits;
}

static bool posts_request(const tenon_description_t *description, const tenon_site_t *site)
{
    for (unsigned i = 0; i < site->param_count; i++)
        if ((site->params[i].roles & TENON_CREATES) &&
            description->kinds[tenon_first_param(site->params[i].kinds)].is_request)
            return true;
    return false;
}

static bool names_family(const tenon_fault_t *fault, const tenon_description_t *description)
{
    return !fault->family || strcmp(fault->family, description->family) == 0;
}

static bool applies(const tenon_fault_t *fault, const tenon_description_t *description,
                    const tenon_site_t *site)
{
    uint64_t result;
    if (!names_family(fault, description) || strcmp(fault->slot, site->name) != 0)
        return false;
    if (fault->action == RETURN)
        return find_result(site, fault->result, &result);
    return fault->action != STALL || posts_request(description, site);
}

static void list_slots(const tenon_fault_t *fault, tenon_text_t *error)
{
    tenon_print(error, "there is no slot '%s'", fault->slot);
    for (const tenon_description_t *const *each = tenon_declared(); *each; each++) {
        const tenon_description_t *description = *each;
        if (!names_family(fault, description))
            continue;
        tenon_print(error, "; %s has", description->family);
        for (unsigned i = 0; i < description->site_count; i++) {
            unsigned first = 0;
            while (strcmp(description->sites[first].name, description->sites[i].name) != 0)
                first++;
            if (first == i)
                tenon_print(error, " %s", description->sites[i].name);
        }
    }
}

static void list_actions(const tenon_fault_t *fault, const tenon_description_t *description,
                         const tenon_site_t *site, tenon_text_t *error)
{
    const tenon_type_t *type = result_type(site);
    tenon_print(error, "%s cannot be made to %s%s; it takes", site->name,
                fault->action == RETURN ? "return " : "", fault->result);
    for (uint32_t i = 0; takes_number(type) && i < type->item_count; i++)
        tenon_print(error, " %s,", type->items[i].name);
    tenon_print(error, "%s%s%s delay:TIME or hang", type->form == TENON_POINTER ? " NULL," : "",
                takes_number(type) ? " a number," : "",
                posts_request(description, site) ? " stall," : "");
}

/* A rule has to fit some family of this library, unless it names one that is not here. */
static bool check_names(const tenon_fault_t *fault, tenon_text_t *error)
{
    const tenon_description_t *owner = NULL;
    const tenon_site_t *namesake = NULL;
    bool is_ours = false;
    bool is_familiar = false;
    for (const tenon_description_t *const *each = tenon_declared(); *each; each++) {
        const tenon_description_t *description = *each;
        is_ours |= names_family(fault, description);
        for (const tenon_site_t *it = description->sites;
             it < description->sites + description->site_count; it++) {
            if (applies(fault, description, it))
                return true;
            if (strcmp(fault->slot, it->name) != 0)
                continue;
            is_familiar = true;
            if (names_family(fault, description)) {
                owner = description;
                namesake = it;
            }
        }
    }
    if (namesake)
        list_actions(fault, owner, namesake, error);
    else if (is_ours)
        list_slots(fault, error);
    else if (is_familiar)
        tenon_say("TENON_FAULT: this library has no family '%s', so its %s is left alone",
                  fault->family, fault->slot);
    return !is_ours;
}

static bool check_rule(tenon_fault_t *fault, int rank, tenon_text_t *error)
{
    const char *problem = parse_rule(fault);
    if (!problem && fault->rank != TENON_NO_RANK && rank == TENON_NO_RANK)
        problem = "no launcher gave this process a rank; set TENON_RANK";
    if (problem)
        tenon_print(error, "%s", problem);
    return !problem && check_names(fault, error);
}

/* Gives whether the rule touches any site of this layer. */
static bool mark_sites(tenon_tracer_t *tracer, const tenon_fault_t *fault)
{
    bool is_used = false;
    for (unsigned i = 0; i < tracer->description->site_count; i++) {
        const tenon_site_t *site = &tracer->description->sites[i];
        bool does_apply = applies(fault, tracer->description, site);
        tracer->states[i].has_faults |= does_apply || (fault->action == STALL && site->polled);
        is_used |= does_apply;
    }
    return is_used;
}

static void free_fault(tenon_fault_t *fault)
{
    if (fault)
        free(fault->text);
    free(fault);
}

bool tenon_faults_configure(tenon_tracer_t *tracer, tenon_text_t *error)
{
    int rank_count;
    int rank = tenon_launcher_rank(&rank_count);
    tenon_fault_t **tail = &tracer->faults;
    const char *rules = secure_getenv("TENON_FAULT");
    while (rules && *(rules += strspn(rules, ", "))) {
        size_t length = strcspn(rules, ", ");
        tenon_fault_t *fault = malloc(sizeof *fault);
        if (fault)
            *fault = (tenon_fault_t){.text = strndup(rules, length),
                                     .first_call = 1,
                                     .last_call = UINT64_MAX,
                                     .probability = 1,
                                     .rank = TENON_NO_RANK};
        tenon_text_t why = TENON_TEXT(1024);
        if (!fault || !fault->text || !check_rule(fault, rank, &why)) {
            tenon_print(error, "TENON_FAULT: '%.*s': %s", (int)(length < 80 ? length : 80), rules,
                        why.length ? why.start : "out of memory");
            free_fault(fault);
            return false;
        }
        if ((fault->rank == TENON_NO_RANK || fault->rank == rank) && mark_sites(tracer, fault)) {
            *tail = fault;
            tail = &fault->next;
        } else {
            free_fault(fault);
        }
        rules += length;
    }
    return true;
}

void tenon_faults_release(tenon_tracer_t *tracer)
{
    for (tenon_fault_t *fault = tracer->faults, *next; fault; fault = next) {
        next = fault->next;
        free_fault(fault);
    }
}

/* SplitMix64 of the call's number: the same seed hits the same calls, whatever the threads do. */
static double chance(uint64_t seed, uint64_t number)
{
    uint64_t bits = tenon_hash_word(tenon_hash_word(seed) + number);
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebu;
    return (double)((bits ^ (bits >> 31)) >> 11) / (double)(1ull << 53);
}

static bool is_due(tenon_fault_t *fault)
{
    uint64_t number = INCREMENT(fault->calls);
    return number >= fault->first_call && number <= fault->last_call &&
           chance(fault->seed, number) < fault->probability;
}

static void sleep_for(uint64_t ns)
{
    struct timespec left = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
    while (clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left) == EINTR)
        continue;
}

/* Answers a poll of a stalled request with "not yet". */
static void feign_idleness(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    bool says_busy = site->traits & TENON_HAS_BUSY;
    call->is_injected = true;
    call->words[tenon_result_index(site)] = (uint64_t)(says_busy ? site->busy : site->ok);
    if (!site->done)
        return;
    unsigned done = tenon_first_param(site->done);
    if (done == tenon_result_index(site))
        call->words[done] = 0;
    else if (tenon_is_address(call->words[done]))
        memset(tenon_as_address(call->words[done]), 0, site->params[done].target->size);
}

static void act(const tenon_fault_t *fault, tenon_call_t *call)
{
    if (call->record)
        call->record->is_injected = true;
    switch (fault->action) {
    case RETURN:
        call->is_injected = true;
        find_result(call->site, fault->result, &call->words[tenon_result_index(call->site)]);
        break;
    case DELAY:
        sleep_for(fault->delay_ns);
        break;
    case STALL:
        call->stalls = true;
        break;
    case HANG:
        for (;;)
            pause();
    }
}

void tenon_faults_apply(tenon_call_t *call)
{
    int saved_errno = errno;
    if (call->site->polled && call->subject && PEEK(call->subject->is_stalled))
        feign_idleness(call);
    for (tenon_fault_t *fault = call->tracer->faults; fault; fault = fault->next)
        if (applies(fault, call->tracer->description, call->site) && is_due(fault))
            act(fault, call);
    errno = saved_errno;
}

/* The two ends of each call that a suite makes through a caller. */
#include <inttypes.h>
#include <string.h>

#include "cli/check/runner.h"
#include "values.h"

/* A guarded buffer that lasts for one call. */
typedef struct {
    void *data;
    void *home; /* where it is copied back to, or NULL */
    size_t size;
    bool is_output;
    const char *name;
} loan_t;

static _Thread_local loan_t loans[2 * TENON_MAX_PARAMS];
static _Thread_local size_t loan_count;

void *check_lend(void *home, size_t size, bool is_output, const char *name)
{
    CHECK(loan_count < COUNT_OF(loans), "the rule itself is wrong: it lends too much to one call");
    void *data = check_buffer(size, name);
    loans[loan_count++] = (loan_t){data, home, size, is_output, name};
    return home && !is_output ? memcpy(data, home, size) : data;
}

void *tenon_scratch(size_t size, const char *name)
{
    return memset(check_lend(NULL, size, false, name), 0, size);
}

int tenon_callee_version(void)
{
    return check->version->number;
}

bool check_has(const char *slot)
{
    return slot && table_slot(check->version, check->table, slot);
}

uint64_t check_member(const char *name)
{
    const tenon_member_t *member = version_member(check->version, name);
    if (!member)
        tenon_no_slot(name);
    return tenon_load_word(&(tenon_type_t){.form = TENON_UNSIGNED, .size = member->size},
                           (const char *)check->table + member->offset);
}

void tenon_no_slot(const char *slot)
{
    check_skip("v%d has no %s", check->version->number, slot);
}

/* Of addresses, only NULL says anything to a reader. */
tenon_slot_t *tenon_begin_call(const char *slot, const tenon_argument_t *arguments)
{
    tenon_text_t list = TENON_TEXT(CHILD_CALL_SIZE);
    for (const tenon_argument_t *it = arguments; it->name; it++) {
        if (it->kind == TENON_IS_ADDRESS && it->value)
            continue;
        tenon_print(&list, "%s%s ", list.length ? ", " : "", it->name);
        if (it->kind == TENON_IS_ADDRESS)
            tenon_print(&list, "NULL");
        else
            tenon_print(&list, it->kind == TENON_IS_SIGNED ? "%" PRId64 : "%" PRIu64, it->value);
    }
    check_enter("%s(%s)", slot, list.start);
    if (!check_has(slot) && check_has_failed("required-slots"))
        check_skip("it depends on 'required-slots': %s is empty", slot);
    CHECK(check_has(slot), "the slot is empty, but hosts call it");
    return table_slot(check->version, check->table, slot);
}

void tenon_end_call(bool has_succeeded)
{
    stack_reuse();
    check_leave(0);
    while (loan_count > 0) {
        const loan_t *loan = &loans[--loan_count];
        bool is_missing = loan->is_output && check_unwritten(loan->data, loan->size);
        CHECK(!is_missing || !has_succeeded, "succeeded, but did not write %s", loan->name);
        if (has_succeeded)
            stack_check_output(loan->data, loan->size, loan->name, __builtin_frame_address(0));
        if (loan->home && !is_missing)
            memcpy(loan->home, loan->data, loan->size);
        check_release(loan->data);
    }
}

const char *check_result_name(int64_t result)
{
    return result_name(check_subject()->table->module, result);
}

void check_succeeded(int64_t result)
{
    CHECK(result == check_subject()->table->module->description->ok, "returned %s",
          check_result_name(result));
}

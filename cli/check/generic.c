#include "cli/check/generic.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "cli/check/runner.h"

static void table_size(void)
{
    const plugin_table_t *table = check_subject()->table;
    size_t size = table->symbol_size;
    size_t expected = table->version->size;
    check_enter("%s", table->symbol);
    check_leave(0);
    if (size == 0)
        return;
    CHECK(size >= expected, "the table has %zu bytes, and hosts of v%d read %zu", size,
          table->version->number, expected);
    if (size > expected && table->family->shows_version)
        check_warn("the table has %zu bytes, not %zu: was it built with another vendor's header?",
                   size, expected);
}

static void required_slots(void)
{
    const plugin_table_t *table = check_subject()->table;
    int64_t ok = table->module->description->ok;
    int64_t result = table->module->suite->start ? table->module->suite->start() : ok;
    check_suffices(); /* an empty slot stops only the rules that call it */

    char names[768] = "";
    for (size_t i = 0; i < table->version->member_count; i++) {
        const tenon_member_t *member = &table->version->members[i];
        size_t used = strlen(names);
        if (member->required && member_is_empty(member, check->table))
            snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", member->name);
    }
    if (!names[0])
        return;
    if (result != ok)
        check_skip("%s returned %s, and might have filled in %s", child_last_call(),
                   check_result_name(result), names);
    check_fail("empty, though hosts use them unchecked: %s", names);
}

static void unloads(void)
{
    /* A table from an entry point belongs to a ladder, and such hosts never unload anyway. */
    if (check_subject()->table->family->lookup == TENON_SYMBOL_IS_TABLE) {
        check_enter("dlclose()");
        CHECK(check_leave(dlclose(check->library)) == 0, "failed: %s", dlerror());
    }
    child_exit();
}

static const check_rule_t rules[] = {
    {"table-size", "The library gives a table, of the size that hosts read.", .run = table_size,
     .essential = true},
    {"required-slots", "No slot that hosts call unchecked is empty, once the plugin has started.",
     .run = required_slots, .essential = true},
    {"unloads", "A process can load the plugin, not use it, and end normally.", .run = unloads},
};

const check_suite_t generic_suite = {CHECK_RULES(rules)};

const check_rule_t contract_rule = {
    .name = "contract",
    .summary = "In typical use, outputs are written and the rest of the spec's contract holds.",
};

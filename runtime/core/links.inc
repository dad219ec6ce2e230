/* Pointers to a table: a slot's `self`, or a field that links one table to the next. */

/* On the path of every call that takes a table, so it takes no lock. */
static tenon_ladder_t *tenon_ladder_of(const void *table)
{
    uintptr_t distance = (uintptr_t)table - (uintptr_t)tenon_ladders;
    if (distance < sizeof tenon_ladders)
        return &tenon_ladders[distance / sizeof(ladder_t)].base;
    for (int i = 0; table && i < TENON_LADDERS; i++) {
        for (const struct tenon_rung *rung = tenon_rungs[i]; rung < tenon_rungs[i] + TENON_RUNGS;
             rung++)
            if (table == __atomic_load_n(&rung->published, __ATOMIC_RELAXED) ||
                table == __atomic_load_n(&rung->plugin, __ATOMIC_RELAXED) ||
                table == __atomic_load_n(&rung->handed_out, __ATOMIC_RELAXED))
                return &tenon_ladders[i].base;
    }
    return NULL;
}

static void *tenon_table_as(const void *table, int version)
{
    tenon_ladder_t *ladder = tenon_ladder_of(table);
    return ladder ? tenon_rung_table(ladder, version - ladder->family->oldest) : (void *)table;
}

/* A plugin may compare the pointer with its table, or keep more of its own behind that table. */
static void *tenon_own_table(const void *table, int version)
{
    tenon_ladder_t *ladder = tenon_ladder_of(table);
    const void *own = ladder ? ladder->rungs[version - ladder->family->oldest].plugin : NULL;
    return own ? (void *)own : tenon_table_as(table, version);
}

/* If this fails, the step that needs the ladder says so. */
static void tenon_open_link(tenon_ladder_t *parent, const tenon_version_t *version,
                            const void *table)
{
    const tenon_family_t *family = parent->family;
    if (tenon_can_identify(family))
        version = tenon_identify(family, table, TENON_ANY_VERSION, NULL);
    tenon_ladder_t *child =
        version ? tenon_build(family, version->number, table, parent->layered, NULL) : NULL;
    pthread_mutex_lock(&tenon_lock);
    if (child)
        child->parent = parent;
    pthread_mutex_unlock(&tenon_lock);
}

/* Gives a ladder to each table that the plugin's point to, so that steps can convert the pointer.
 */
static void tenon_open_links(tenon_ladder_t *ladder)
{
    const tenon_family_t *family = ladder->family;
    for (int rung = 0; ladder->rungs && rung < TENON_RUNGS; rung++) {
        const tenon_version_steps_t *steps = &family->steps->versions[rung];
        const char *own = ladder->rungs[rung].plugin;
        for (size_t i = 0; own && i < steps->link_count; i++) {
            const void *linked;
            memcpy(&linked, own + steps->links[i], sizeof linked);
            if (linked && !tenon_ladder_of(linked))
                tenon_open_link(ladder, &family->versions[rung], linked);
        }
    }
}

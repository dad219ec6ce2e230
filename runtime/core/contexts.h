/* Contexts, between a version that has them and one that has none. */

/* A newer plugin's, for an older host. It stays listed once closed, so readers need no lock. */
struct tenon_context {
    struct tenon_context *next;
    void *context;
    bool is_open;
    max_align_t held[]; /* the value that it was opened with */
};

typedef struct {
    pthread_mutex_t lock;
    tenon_pool_t given; /* a newer host's contexts; each is the value that it was opened with */
    struct tenon_context *first, *opening;
    size_t users; /* an older host's calls to open, less those to close */
} tenon_contexts_t;

static struct tenon_context *tenon_context_find(tenon_contexts_t *all, const void *held,
                                                size_t size)
{
    struct tenon_context *found = __atomic_load_n(&all->first, __ATOMIC_ACQUIRE);
    while (found && memcmp(found->held, held, size) != 0)
        found = found->next;
    return found;
}

/* The plugin's context for this value; NULL if none is open. Takes no lock. */
static void *tenon_context_of(tenon_contexts_t *all, const void *held, size_t size)
{
    struct tenon_context *found = tenon_context_find(all, held, size);
    return found && __atomic_load_n(&found->is_open, __ATOMIC_ACQUIRE) ? found->context : NULL;
}

/* If it is not, `opening` is where the plugin can put one; that is NULL if memory is short. */
static bool tenon_context_is_open(tenon_contexts_t *all, const void *held, size_t size)
{
    all->opening = tenon_context_find(all, held, size);
    if (!all->opening && (all->opening = calloc(1, sizeof *all->opening + size))) {
        memcpy(all->opening->held, held, size);
        all->opening->next = all->first;
        __atomic_store_n(&all->first, all->opening, __ATOMIC_RELEASE);
    }
    return all->opening && all->opening->is_open;
}

static void tenon_context_opened(tenon_contexts_t *all, bool has_succeeded)
{
    if (all->opening)
        __atomic_store_n(&all->opening->is_open, has_succeeded, __ATOMIC_RELEASE);
}

/* Takes out the newest context that is open, for the caller to close. False if there is none. */
static bool tenon_context_retire(tenon_contexts_t *all, void **context)
{
    struct tenon_context *open = all->first;
    while (open && !open->is_open)
        open = open->next;
    if (!open)
        return false;
    __atomic_store_n(&open->is_open, false, __ATOMIC_RELEASE);
    *context = open->context;
    open->context = NULL;
    return true;
}

static void tenon_contexts_free(tenon_contexts_t *all)
{
    for (struct tenon_context *listed; (listed = all->first); free(listed))
        all->first = listed->next;
    tenon_pool_free(&all->given);
    all->users = 0;
}

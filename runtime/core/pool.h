/*
 * For adapters: entries of one size, each filed under a key, such as the comm that it is about.
 * They lie in one block, so an address shows, with no lock, whether it is an entry or another's
 * pointer. A pool that is all zeros is empty. Memory is touched only as entries are used.
 */
typedef struct {
    pthread_mutex_t lock;
    char *block;
    size_t bytes; /* of the block */
    size_t stride, touched, taken;
    struct tenon_pool_header *free;
} tenon_pool_t;

struct tenon_pool_header {
    _Alignas(max_align_t) union {
        const void *key;
        struct tenon_pool_header *next_free;
    };
    bool is_taken;
};

enum {
    TENON_POOL_ENTRIES = 1 << 17
};

/* A zeroed entry; NULL if the pool is full or has no memory. `size` is the same at every call. */
__attribute__((unused)) static void *tenon_pool_take(tenon_pool_t *pool, size_t size,
                                                     const void *key)
{
    struct tenon_pool_header *header;
    pthread_mutex_lock(&pool->lock);
    if (!pool->block) {
        pool->stride = (1 + (size + sizeof *header - 1) / sizeof *header) * sizeof *header;
        pool->block = malloc(TENON_POOL_ENTRIES * pool->stride);
        __atomic_store_n(&pool->bytes, pool->block ? TENON_POOL_ENTRIES * pool->stride : 0,
                         __ATOMIC_RELEASE);
    }
    header = pool->free;
    if (header)
        pool->free = header->next_free;
    else if (pool->block && pool->touched < TENON_POOL_ENTRIES)
        header = (void *)(pool->block + pool->stride * pool->touched++);
    if (header) {
        *header = (struct tenon_pool_header){.key = key, .is_taken = true};
        memset(header + 1, 0, size);
        pool->taken++;
    }
    pthread_mutex_unlock(&pool->lock);
    return header ? header + 1 : NULL;
}

/* Gives an entry back. NULL, or one that is back already, is ignored. */
__attribute__((unused)) static void tenon_pool_give(tenon_pool_t *pool, void *entry)
{
    if (!entry)
        return;
    struct tenon_pool_header *header = (struct tenon_pool_header *)entry - 1;
    pthread_mutex_lock(&pool->lock);
    if (header->is_taken) {
        *header = (struct tenon_pool_header){.next_free = pool->free};
        pool->free = header;
        pool->taken--;
    }
    pthread_mutex_unlock(&pool->lock);
}

/* `pointer` if it lies in the pool, and else NULL. Takes no lock. */
__attribute__((unused)) static inline void *tenon_pool_entry(const tenon_pool_t *pool,
                                                             void *pointer)
{
    size_t bytes = __atomic_load_n(&pool->bytes, __ATOMIC_ACQUIRE);
    return bytes && (uintptr_t)pointer - (uintptr_t)pool->block < bytes ? pointer : NULL;
}

/* The entry after `entry`, or the first for NULL. The caller holds the lock, or is alone. */
__attribute__((unused)) static void *tenon_pool_next(const tenon_pool_t *pool, void *entry)
{
    for (size_t i = entry ? (size_t)((char *)entry - pool->block) / pool->stride + 1 : 0;
         i < pool->touched; i++) {
        struct tenon_pool_header *header = (void *)(pool->block + i * pool->stride);
        if (header->is_taken)
            return header + 1;
    }
    return NULL;
}

/* An entry that has this key, or NULL. */
__attribute__((unused)) static void *tenon_pool_find(tenon_pool_t *pool, const void *key)
{
    pthread_mutex_lock(&pool->lock);
    struct tenon_pool_header *entry = tenon_pool_next(pool, NULL);
    while (entry && entry[-1].key != key)
        entry = tenon_pool_next(pool, entry);
    pthread_mutex_unlock(&pool->lock);
    return entry;
}

/* Frees the pool with all its entries, for a `release` adapter. */
__attribute__((unused)) static void tenon_pool_free(tenon_pool_t *pool)
{
    free(pool->block);
    *pool = (tenon_pool_t){0};
}

/* Converted copies of what a plugin keeps a pointer to. They last until the plugin is unloaded. */

/*
 * A copy stands for the host's object at one address. Passing that object again updates the copy
 * and gives the same pointer, so a plugin can compare pointers, and repeated calls take no memory.
 * What has no address in the host, such as a stand-in, is found by its bytes.
 */
struct tenon_copy {
    struct tenon_copy *next;
    const char *type;
    const void *original; /* or NULL */
    uint64_t hash;
    size_t size;
    void *bytes;
};

struct tenon_kept {
    size_t count;
    size_t width; /* a power of two */
    struct tenon_copy *buckets[];
};

static pthread_mutex_t tenon_kept_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t tenon_hash(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static void tenon_link_copy(struct tenon_kept *kept, struct tenon_copy *copy)
{
    struct tenon_copy **bucket = &kept->buckets[copy->hash & (kept->width - 1)];
    copy->next = *bucket;
    *bucket = copy;
    kept->count++;
}

/* Makes room for one more copy. */
static bool tenon_grow_kept(struct tenon_kept **kept)
{
    struct tenon_kept *old = *kept;
    if (old && old->count < old->width)
        return true;
    size_t width = old ? 2 * old->width : 16;
    struct tenon_kept *grown = calloc(1, sizeof *grown + width * sizeof(struct tenon_copy *));
    if (!grown)
        return false;
    grown->width = width;
    for (size_t i = 0; old && i < old->width; i++)
        for (struct tenon_copy *copy; (copy = old->buckets[i]); tenon_link_copy(grown, copy))
            old->buckets[i] = copy->next;
    free(old);
    *kept = grown;
    return true;
}

static struct tenon_copy *tenon_find_copy(const struct tenon_kept *kept,
                                          const struct tenon_copy *wanted, const void *bytes)
{
    struct tenon_copy *copy = kept ? kept->buckets[wanted->hash & (kept->width - 1)] : NULL;
    for (; copy; copy = copy->next)
        if (copy->original == wanted->original && copy->size == wanted->size &&
            strcmp(copy->type, wanted->type) == 0 &&
            (copy->original || memcmp(copy->bytes, bytes, copy->size) == 0))
            break;
    return copy;
}

static struct tenon_copy *tenon_add_copy(struct tenon_kept **kept, const struct tenon_copy *wanted,
                                         size_t alignment)
{
    struct tenon_copy *copy = tenon_grow_kept(kept) ? malloc(sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    *copy = *wanted;
    copy->bytes = tenon_zeroed(copy->size, alignment);
    if (!copy->bytes) {
        free(copy);
        return NULL;
    }
    tenon_link_copy(*kept, copy);
    return copy;
}

__attribute__((unused)) static void *tenon_keep(struct tenon_kept **kept, const char *type,
                                                const void *original, const void *bytes,
                                                size_t size, size_t alignment)
{
    uint64_t hash = original ? tenon_hash(&original, sizeof original) : tenon_hash(bytes, size);
    struct tenon_copy wanted = {.type = type, .original = original, .hash = hash, .size = size};
    tenon_note_call();
    pthread_mutex_lock(&tenon_kept_lock);
    struct tenon_copy *copy = tenon_find_copy(*kept, &wanted, bytes);
    if (!copy)
        copy = tenon_add_copy(kept, &wanted, alignment);
    /* Another thread of the plugin may be reading it, so only what the host changed is stored. */
    for (size_t i = 0; copy && i < size; i++)
        if (((char *)copy->bytes)[i] != ((const char *)bytes)[i])
            ((char *)copy->bytes)[i] = ((const char *)bytes)[i];
    pthread_mutex_unlock(&tenon_kept_lock);
    return copy ? copy->bytes : NULL;
}

/* A lasting copy of `count` elements, which stand for `original`. NULL if memory is short. */
#define TENON_KEEP(ladder, type, original, elements, count)                                        \
    tenon_keep(&(ladder)->base.kept, #type, (const void *)(original), elements,                    \
               (count) * sizeof(type), __alignof__(type))

static void tenon_free_kept(struct tenon_kept *kept)
{
    for (size_t i = 0; kept && i < kept->width; i++)
        for (struct tenon_copy *copy; (copy = kept->buckets[i]); free(copy)) {
            kept->buckets[i] = copy->next;
            free(copy->bytes);
        }
    free(kept);
}

/*
 * v2 widens the counts in a type's tree, so no node can be passed on. Each gets a twin in the
 * driver's layout, which the host's node keeps in the driver's own place.
 */

#define twin_of(node) ((node)->backend.cuda.priv)

/*
 * Defines `name`, which makes `to` the twin of `from`. It gives false if a
 * count does not fit, or a child has no twin.
 */
#define DEFINE_COPY(name, to_type, from_type)                                                      \
    static bool name(to_type *to, const from_type *from)                                           \
    {                                                                                              \
        bool whole = true;                                                                         \
        memcpy(to, from, offsetof(to_type, u));                                                    \
        to->backend.seq = from->backend.seq;                                                       \
        switch (from->kind) {                                                                      \
        case YAKSI_TYPE_KIND__BUILTIN:                                                             \
            return KEEP(builtin.handle);                                                           \
        case YAKSI_TYPE_KIND__CONTIG:                                                              \
            return KEEP(contig.count) && LINK(contig.child);                                       \
        case YAKSI_TYPE_KIND__DUP:                                                                 \
            return LINK(dup.child);                                                                \
        case YAKSI_TYPE_KIND__RESIZED:                                                             \
            return LINK(resized.child);                                                            \
        case YAKSI_TYPE_KIND__SUBARRAY:                                                            \
            return KEEP(subarray.ndims) && LINK(subarray.primary);                                 \
        case YAKSI_TYPE_KIND__HVECTOR:                                                             \
            return KEEP(hvector.count) && KEEP(hvector.blocklength) && KEEP(hvector.stride) &&     \
                   LINK(hvector.child);                                                            \
        case YAKSI_TYPE_KIND__BLKHINDX:                                                            \
            to->u.blkhindx.array_of_displs = from->u.blkhindx.array_of_displs;                     \
            return KEEP(blkhindx.count) && KEEP(blkhindx.blocklength) && LINK(blkhindx.child);     \
        case YAKSI_TYPE_KIND__HINDEXED:                                                            \
            BLOCKS(hindexed);                                                                      \
            return whole && LINK(hindexed.child);                                                  \
        case YAKSI_TYPE_KIND__STRUCT:                                                              \
            to->u.str.array_of_types = (void *)((intptr_t *)(to + 1) + from->u.str.count);         \
            BLOCKS(str);                                                                           \
            for (intptr_t i = 0; whole && i < from->u.str.count; i++)                              \
                whole = LINK(str.array_of_types[i]);                                               \
            return whole;                                                                          \
        }                                                                                          \
        return false;                                                                              \
    }
#define KEEP(member) (to->u.member = from->u.member, TENON_SAME(to->u.member, from->u.member))
#define LINK(member) ((to->u.member = twin_of(from->u.member)) != NULL)
#define BLOCKS(kind)                                                                               \
    to->u.kind.array_of_displs = from->u.kind.array_of_displs;                                     \
    to->u.kind.array_of_blocklengths = (void *)(to + 1);                                           \
    whole = KEEP(kind.count);                                                                      \
    for (intptr_t i = 0; whole && i < from->u.kind.count; i++)                                     \
    whole = KEEP(kind.array_of_blocklengths[i])

/* A twin's block lengths, and a struct's children, follow it in one allocation. */
#define TWIN_SIZE(node)                                                                            \
    (sizeof *(node) + sizeof(intptr_t) * ((node)->kind == YAKSI_TYPE_KIND__HINDEXED                \
                                              ? (size_t)(node)->u.hindexed.count                   \
                                          : (node)->kind == YAKSI_TYPE_KIND__STRUCT                \
                                              ? 2 * (size_t)(node)->u.str.count                    \
                                              : 0))

_Static_assert(sizeof(yaksi_type_v1_s) == sizeof(yaksi_type_v2_s) &&
                   offsetof(yaksi_type_v1_s, u) == offsetof(yaksi_type_v2_s, u),
               "the nodes differ only from the union on");

DEFINE_COPY(copy_to_v1, yaksi_type_v1_s, yaksi_type_v2_s)
DEFINE_COPY(copy_to_v2, yaksi_type_v2_s, yaksi_type_v1_s)

/* Up. A type too large for the driver has no twin: it can still be made, and packed by the CPU. */

static int create_v1_twin(ladder_t *ladder, yaksi_type_v2_s *type)
{
    yaksi_type_v1_s *twin = calloc(1, TWIN_SIZE(type));
    bool fits = twin && copy_to_v1(twin, type);
    int result = fits ? ladder->v1.type_create(twin) : twin ? YAKSA_SUCCESS : YAKSA_ERR__OUT_OF_MEM;
    twin_of(type) = fits && result == YAKSA_SUCCESS ? twin : NULL;
    if (!twin_of(type))
        free(twin);
    return result;
}

static int free_v1_twin(ladder_t *ladder, yaksi_type_v2_s *type)
{
    int result = twin_of(type) ? ladder->v1.type_free(twin_of(type)) : YAKSA_SUCCESS;
    free(twin_of(type));
    return result;
}

static bool is_copy(ladder_t *ladder, const char *slot, const yaksi_type_v2_s *type, yaksa_op_t op)
{
    if (op != YAKSA_OP__REPLACE)
        tenon_refuse(&ladder->base, 2, slot, "a v1 driver can only copy, and op is a reduction");
    else if (!twin_of(type))
        tenon_refuse(&ladder->base, 2, slot,
                     "a count in the type does not fit in a v1 driver's int");
    return op == YAKSA_OP__REPLACE && twin_of(type);
}

static int supported_if_copy(ladder_t *ladder, yaksi_type_v2_s *type, yaksa_op_t op,
                             bool *is_supported)
{
    *is_supported = false;
    if (!is_copy(ladder, "pup_is_supported", type, op))
        return YAKSA_SUCCESS;
    return ladder->v1.pup_is_supported(twin_of(type), is_supported);
}

static int ipack_if_copy(ladder_t *ladder, const void *inbuf, void *outbuf, uintptr_t count,
                         yaksi_type_v2_s *type, yaksi_info_v2_s *info, yaksa_op_t op, int device)
{
    if (!is_copy(ladder, "ipack", type, op))
        return YAKSA_ERR__NOT_SUPPORTED;
    return ladder->v1.ipack(inbuf, outbuf, count, twin_of(type), (void *)info, device);
}

static int iunpack_if_copy(ladder_t *ladder, const void *inbuf, void *outbuf, uintptr_t count,
                           yaksi_type_v2_s *type, yaksi_info_v2_s *info, yaksa_op_t op, int device)
{
    if (!is_copy(ladder, "iunpack", type, op))
        return YAKSA_ERR__NOT_SUPPORTED;
    return ladder->v1.iunpack(inbuf, outbuf, count, twin_of(type), (void *)info, device);
}

static bool p2p_as_result(ladder_t *ladder, int sdev, int ddev)
{
    bool is_enabled = false;
    return ladder->v1.check_p2p_comm(sdev, ddev, &is_enabled) == YAKSA_SUCCESS && is_enabled;
}

/* Down. */

static int create_v2_twin(ladder_t *ladder, yaksi_type_v1_s *type)
{
    yaksi_type_v2_s *twin = calloc(1, TWIN_SIZE(type));
    int result = !twin                    ? YAKSA_ERR__OUT_OF_MEM
                 : copy_to_v2(twin, type) ? ladder->v2.type_create(twin)
                                          : YAKSA_ERR__INTERNAL;
    twin_of(type) = result == YAKSA_SUCCESS ? twin : NULL;
    if (!twin_of(type))
        free(twin);
    return result;
}

static int free_v2_twin(ladder_t *ladder, yaksi_type_v1_s *type)
{
    int result = twin_of(type) ? ladder->v2.type_free(twin_of(type)) : YAKSA_SUCCESS;
    free(twin_of(type));
    return result;
}

static int p2p_as_output(ladder_t *ladder, int sdev, int ddev, bool *is_enabled)
{
    *is_enabled = ladder->v2.check_p2p_comm(sdev, ddev);
    return YAKSA_SUCCESS;
}

/* A v1 host never calls flush_all, so work that the driver holds back would never finish. */
static int query_and_flush(ladder_t *ladder, void *event, int *completed)
{
    int result = ladder->v2.event_query(event, completed);
    return result == YAKSA_SUCCESS && !*completed ? ladder->v2.flush_all() : result;
}

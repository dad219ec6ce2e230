/* v3 has one getProperties where v2 has two queries. */

/* v2 hands its path over. From v3 the plugin keeps its strings, so they are kept here. */
struct device_text {
    struct device_text *next;
    int dev;
    char *path;
    char name[64];
};

typedef struct {
    pthread_mutex_t lock;
    struct device_text *first;
} device_texts_t;
TENON_STATE(device_texts_t, device_texts);

static ncclResult_t find_device_text(ladder_t *ladder, int dev, struct device_text **found)
{
    device_texts_t *texts = device_texts(ladder);
    for (*found = texts->first; *found; *found = (*found)->next)
        if ((*found)->dev == dev)
            return ncclSuccess;

    struct device_text *text = calloc(1, sizeof *text);
    if (!text)
        return ncclSystemError;
    /* To a v2 host, a device whose pciPath fails is a virtual one. */
    if (ladder->v2.pciPath(dev, &text->path) != ncclSuccess)
        text->path = NULL;
    snprintf(text->name, sizeof text->name, "%s/%d", ladder->v2.name ? ladder->v2.name : "", dev);
    text->dev = dev;
    text->next = texts->first;
    *found = texts->first = text;
    return ncclSuccess;
}

static ncclResult_t properties_from_queries(ladder_t *ladder, int dev,
                                            ncclNetProperties_v3_t *props)
{
    struct device_text *text;
    pthread_mutex_lock(&device_texts(ladder)->lock);
    ncclResult_t result = find_device_text(ladder, dev, &text);
    pthread_mutex_unlock(&device_texts(ladder)->lock);
    if (result != ncclSuccess)
        return result;
    *props = (ncclNetProperties_v3_t){text->name, text->path, (uint64_t)dev, 0, 10000, 0, 65536};
    return ladder->v2.ptrSupport(dev, &props->ptrSupport);
}

static void forget_device_texts(ladder_t *ladder)
{
    device_texts_t *texts = device_texts(ladder);
    for (struct device_text *text; (text = texts->first); free(text)) {
        texts->first = text->next;
        free(text->path);
    }
}

static ncclResult_t path_from_properties(ladder_t *ladder, int dev, char **path)
{
    ncclNetProperties_v3_t props = {0};
    ncclResult_t result = ladder->v3.getProperties(dev, &props);
    if (result != ncclSuccess)
        return result;
    *path = props.pciPath ? strdup(props.pciPath) : NULL;
    return *path || !props.pciPath ? ncclSuccess : ncclSystemError;
}

static ncclResult_t support_from_properties(ladder_t *ladder, int dev, int *supportedTypes)
{
    ncclNetProperties_v3_t props = {0};
    ncclResult_t result = ladder->v3.getProperties(dev, &props);
    if (result == ncclSuccess)
        *supportedTypes = props.ptrSupport;
    return result;
}

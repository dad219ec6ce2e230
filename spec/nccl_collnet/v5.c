typedef struct {
    _Alignas(max_align_t) char bytes[NCCL_NET_HANDLE_MAXSIZE];
} wide_handle_t;

static ncclResult_t listen_with_small_handle(ladder_t *ladder, int dev, void *handle,
                                             void **listenComm)
{
    const size_t room = NCCL_NET_HANDLE_MAXSIZE_V4;
    wide_handle_t wide = {0};
    void *listener = NULL;
    ncclResult_t result = ladder->v5.listen(dev, &wide, &listener);
    if (result != ncclSuccess)
        return result;
    if (!tenon_is_zero(wide.bytes + room, sizeof wide - room)) {
        ladder->v5.closeListen(listener);
        tenon_refuse(&ladder->base, 4, "listen", "the plugin's handle takes more than 64 bytes");
        return ncclInternalError;
    }
    memcpy(handle, &wide, room);
    *listenComm = listener;
    return ncclSuccess;
}

static ncclResult_t connect_with_wide_handles(ladder_t *ladder, void **handles, int nranks,
                                              int rank, void *listenComm, void **collComm)
{
    size_t count = nranks > 0 ? (size_t)nranks : 1;
    wide_handle_t *wide = calloc(count, sizeof *wide);
    void **list = calloc(count, sizeof *list);
    ncclResult_t result = ncclSystemError;
    if (wide && list) {
        for (int i = 0; i < nranks; i++)
            list[i] = memcpy(&wide[i], handles[i], NCCL_NET_HANDLE_MAXSIZE_V4);
        result = ladder->v5.connect(list, nranks, rank, listenComm, collComm);
    }
    free(list);
    free(wide);
    return result;
}

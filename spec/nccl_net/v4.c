/* v3's flush waits; v4's gives a request. */

static ncclResult_t flush_and_wait(ladder_t *ladder, void *recvComm, void *data, int size,
                                   void *mhandle)
{
    void *request = NULL;
    ncclResult_t result = ladder->v4.iflush(recvComm, data, size, mhandle, &request);
    for (int done = !request; result == ncclSuccess && !done;)
        result = ladder->v4.test(request, &done, NULL);
    return result;
}

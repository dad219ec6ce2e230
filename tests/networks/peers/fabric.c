/* libfabric's TCP provider, through reliable datagram endpoints, as NCCL's plugin for it uses. */
#include <err.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "tests/networks/peers/peer.h"

struct endpoint {
    struct fid_ep *fid;
    fi_addr_t peer;
};

const char peer_name[] = "libfabric";

/* All endpoints share the queue, so that polling for one advances the others. */
static struct fi_info *info;
static struct fid_domain *domain;
static struct fid_av *addresses;
static struct fid_cq *completions;

#define CALL(call) require(call, #call)

static void require(ssize_t result, const char *call)
{
    if (result < 0)
        errx(EXIT_FAILURE, "%s: %s", call, fi_strerror((int)-result));
}

static void open_domain(void)
{
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = strdup("tcp");
    CALL(fi_getinfo(FI_VERSION(1, 9), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
    fi_freeinfo(hints);

    struct fid_fabric *fabric;
    CALL(fi_fabric(info->fabric_attr, &fabric, NULL));
    CALL(fi_domain(fabric, info, &domain, NULL));
    CALL(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &addresses, NULL));
    CALL(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &completions,
                    NULL));
}

static endpoint_t *open_endpoint(void)
{
    if (!domain)
        open_domain();
    endpoint_t *endpoint = malloc(sizeof *endpoint);
    if (!endpoint)
        err(EXIT_FAILURE, "malloc");
    CALL(fi_endpoint(domain, info, &endpoint->fid, NULL));
    CALL(fi_ep_bind(endpoint->fid, &addresses->fid, 0));
    CALL(fi_ep_bind(endpoint->fid, &completions->fid, FI_TRANSMIT | FI_RECV));
    CALL(fi_enable(endpoint->fid));
    return endpoint;
}

endpoint_t *peer_listen(void *handle)
{
    endpoint_t *listener = open_endpoint();
    CALL(fi_getname(&listener->fid->fid, handle, &(size_t){64}));
    return listener;
}

/* The provider connects at the first send. */
void peer_accept(endpoint_t *listener)
{
    (void)listener;
}

endpoint_t *peer_connect(const void *handle)
{
    endpoint_t *endpoint = open_endpoint();
    CALL(fi_av_insert(addresses, handle, 1, &endpoint->peer, 0, NULL));
    return endpoint;
}

void peer_close(endpoint_t *endpoint)
{
    fi_close(&endpoint->fid->fid);
    free(endpoint);
}

void peer_advance(transfer_t *transfer)
{
    (void)transfer;
    struct fi_cq_entry entries[16];
    ssize_t count = fi_cq_read(completions, entries, sizeof entries / sizeof *entries);
    if (count != -FI_EAGAIN)
        require(count, "fi_cq_read");
    for (ssize_t i = 0; i < count; i++)
        ((transfer_t *)entries[i].op_context)->is_done = true;
}

bool peer_start(transfer_t *transfer, bool is_oldest)
{
    (void)is_oldest;
    const endpoint_t *endpoint = transfer->endpoint;
    ssize_t result = transfer->is_send ? fi_send(endpoint->fid, transfer->data, transfer->size,
                                                 NULL, endpoint->peer, transfer)
                                       : fi_recv(endpoint->fid, transfer->data, transfer->size,
                                                 NULL, FI_ADDR_UNSPEC, transfer);
    if (result == -FI_EAGAIN)
        peer_advance(transfer);
    else
        require(result, "posting");
    return result == 0;
}

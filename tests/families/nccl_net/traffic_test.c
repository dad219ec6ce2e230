/* Registration, sends, receives and flushes, for every pair of plugin and host version. */
#include <string.h>

#include "tests/families/nccl_net/pair.h"

static char buffers[MOST_RECEIVES], regions[MOST_RECEIVES], events[MOST_RECEIVES];

static call_t transfer(void *comm, int n)
{
    call_t call = {.comm = comm, .n = n};
    for (int i = 0; i < n; i++) {
        call.data[i] = &buffers[i];
        call.sizes[i] = 1000 + i;
        call.tags[i] = 70 + i;
        call.mhandles[i] = &regions[i];
        call.phandles[i] = &events[i];
    }
    return call;
}

static void assert_arrived(const pair_t *pair, const call_t *sent, const call_t *seen)
{
    assert_ptr_equal(seen->comm, sent->comm);
    assert_int_equal(seen->n, sent->n);
    for (int i = 0; i < sent->n; i++) {
        assert_ptr_equal(seen->data[i], sent->data[i]);
        assert_int_equal(seen->sizes[i], sent->sizes[i]);
        assert_ptr_equal(seen->mhandles[i], sent->mhandles[i]);
        assert_int_equal(seen->tags[i], pair->both >= 5 ? sent->tags[i] : 0);
        assert_ptr_equal(seen->phandles[i], pair->both >= 10 ? sent->phandles[i] : NULL);
    }
}

static void a_send_arrives_whole(pair_t *pair)
{
    call_t call = transfer(&send_comm, 1);
    assert_int_equal(pair->host->isend(pair->table, &call), ncclSuccess);
    assert_arrived(pair, &call, &mock.isend);

    int done = 0, size = 0;
    assert_int_equal(pair->host->test(pair->table, call.request, &done, &size), ncclSuccess);
    assert_true(done && size == 500 && mock.test.request == &send_request);
}

static void a_grouped_receive_arrives_whole_or_not_at_all(pair_t *pair)
{
    for (int n = 1; n <= (pair->host_version >= 5 ? MOST_RECEIVES : 1); n++) {
        call_t call = transfer(&recv_comm, n);
        mock.irecvs = 0;
        bool possible = n == 1 || pair->plugin_version >= 5;
        assert_int_equal(pair->host->irecv(pair->table, &call), possible ? 0 : ncclInvalidArgument);
        assert_int_equal(mock.irecvs, possible);
        if (possible)
            assert_arrived(pair, &call, &mock.irecv);
        assert_ptr_equal(call.request, possible ? &recv_request : NULL);
    }
}

static void an_empty_group_succeeds_without_a_call(pair_t *pair)
{
    if (pair->host_version < 5 || pair->plugin_version >= 5)
        return;
    call_t receive = {.request = buffers}, flush = {.request = buffers};
    assert_int_equal(pair->host->irecv(pair->table, &receive), ncclSuccess);
    assert_int_equal(pair->host->flush(pair->table, &flush), ncclSuccess);
    assert_true(!mock.irecvs && !mock.flushes && !receive.request && !flush.request);
    flush = transfer(&recv_comm, 2);
    assert_int_equal(pair->host->flush(pair->table, &flush), ncclInvalidArgument);
}

static void a_large_message_is_never_truncated(pair_t *pair)
{
    const long long sizes[] = {0, 1LL << 30, (1LL << 30) + 1, 1LL << 31, (1LL << 32) + 5};
    for (size_t i = 0; pair->host_version >= 9 && i < sizeof sizes / sizeof *sizes; i++) {
        bool fits = pair->plugin_version >= 9 || sizes[i] <= 1LL << 30;
        int last = pair->plugin_version >= 5 ? 2 : 0;
        call_t send = transfer(&send_comm, 1), receive = transfer(&recv_comm, last + 1);
        send.sizes[0] = receive.sizes[last] = sizes[i];
        mock.isend.sizes[0] = mock.irecv.sizes[last] = ABSENT;
        assert_int_equal(pair->host->isend(pair->table, &send), fits ? 0 : ncclInternalError);
        assert_int_equal(pair->host->irecv(pair->table, &receive), fits ? 0 : ncclInternalError);
        assert_int_equal(mock.isend.sizes[0], fits ? sizes[i] : ABSENT);
        assert_int_equal(mock.irecv.sizes[last], fits ? sizes[i] : ABSENT);
    }
}

static void a_registration_is_never_truncated(pair_t *pair)
{
    const long long sizes[] = {4096, (1LL << 31) - 1, pair->host_version >= 8 ? 1LL << 31 : -1};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        bool fits = i < 2 || (pair->plugin_version >= 8) == (pair->host_version >= 8);
        call_t call = {.comm = &send_comm, .data = {buffers}, .sizes = {sizes[i]}, .type = 2};
        mock.regMr = (call_t){.sizes = {ABSENT}};
        assert_int_equal(pair->host->regMr(pair->table, &call), fits ? 0 : ncclInternalError);
        assert_int_equal(mock.regMr.sizes[0], fits ? sizes[i] : ABSENT);
        if (fits)
            assert_true(call.mhandles[0] == &region && mock.regMr.type == 2 &&
                        mock.regMr.data[0] == buffers && mock.regMr.comm == &send_comm);
    }
}

static void the_optional_completion_mark_stays_on_its_side_of_v9(pair_t *pair)
{
    bool crosses = (pair->plugin_version >= 9) != (pair->host_version >= 9);
    call_t receive = transfer(&recv_comm, 1), send = transfer(&send_comm, 1);
    receive.request = send.request = (void *)NCCL_NET_OPTIONAL_RECV_COMPLETION;
    assert_int_equal(pair->host->irecv(pair->table, &receive), ncclSuccess);
    assert_int_equal(pair->host->isend(pair->table, &send), ncclSuccess);
    assert_int_equal((uintptr_t)mock.irecv.request, !crosses);
    assert_int_equal((uintptr_t)mock.isend.request, !crosses);
}

static void a_flush_finishes(pair_t *pair)
{
    call_t call = transfer(&recv_comm, 1);
    call.request = buffers;
    mock.polls_until_done = 4;
    assert_int_equal(pair->host->flush(pair->table, &call), ncclSuccess);
    assert_true(mock.flush.comm == &recv_comm && mock.flush.data[0] == buffers);
    assert_true(mock.flush.n == 1 && mock.flush.sizes[0] == 1000 &&
                mock.flush.mhandles[0] == regions);
    assert_ptr_equal(call.request, pair->both >= 4 ? &flush_request : NULL);
    assert_int_equal(mock.tests, pair->host_version < 4 && pair->plugin_version >= 4 ? 4 : 0);
}

static void a_null_flush_request_is_not_tested(pair_t *pair)
{
    call_t call = transfer(&recv_comm, 1);
    mock.flush_is_done_at_once = true;
    assert_int_equal(pair->host->flush(pair->table, &call), ncclSuccess);
    assert_true(!call.request && mock.flushes == 1 && mock.tests == 0);
}

static ncclResult_t note_consumed(void *comm, int n, void *request)
{
    mock.consumed = (call_t){.comm = comm, .n = n, .request = request};
    mock.consumes++;
    return ncclSuccess;
}

static void an_old_hosts_receives_are_reported_consumed(pair_t *pair)
{
    if (pair->plugin_version < 7 || pair->host_version >= 7)
        return;
    *slot_in(&pair->plugin, pair->plugin_version, "irecvConsumed") = (void *)note_consumed;
    tenon_refresh(pair->ladder);
    int n = pair->host_version >= 5 ? 3 : 1, done, sizes[3];
    call_t receive = transfer(&recv_comm, n), send = transfer(&send_comm, 1);

    mock.irecv_declines = true;
    assert_int_equal(pair->host->irecv(pair->table, &receive), ncclSuccess);
    assert_null(receive.request);
    mock.irecv_declines = false;

    mock.polls_until_done = 2;
    assert_int_equal(pair->host->irecv(pair->table, &receive), ncclSuccess);
    assert_int_equal(pair->host->test(pair->table, receive.request, &done, sizes), ncclSuccess);
    assert_true(!done && !mock.consumes && mock.test.request == &recv_request);
    assert_int_equal(pair->host->test(pair->table, receive.request, &done, sizes), ncclSuccess);
    assert_true(done && mock.consumes == 1 && sizes[n - 1] == 499 + n);
    assert_true(mock.consumed.comm == &recv_comm && mock.consumed.n == n);
    assert_ptr_equal(mock.consumed.request, &recv_request);

    assert_int_equal(pair->host->isend(pair->table, &send), ncclSuccess);
    assert_int_equal(pair->host->test(pair->table, send.request, &done, NULL), ncclSuccess);
    assert_true(done && mock.consumes == 1 && mock.test.request == &send_request);

    /* A receive that its comm's closing abandons is reused, as a finished one is. */
    void *first = receive.request;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(pair->host->irecv(pair->table, &receive), ncclSuccess);
        assert_ptr_equal(receive.request, first);
        assert_int_equal(pair->host->closeRecv(pair->table, &recv_comm), ncclSuccess);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(a_send_arrives_whole),
        PAIR_TEST(a_grouped_receive_arrives_whole_or_not_at_all),
        PAIR_TEST(an_empty_group_succeeds_without_a_call),
        PAIR_TEST(a_large_message_is_never_truncated),
        PAIR_TEST(a_registration_is_never_truncated),
        PAIR_TEST(the_optional_completion_mark_stays_on_its_side_of_v9),
        PAIR_TEST(a_flush_finishes),
        PAIR_TEST(a_null_flush_request_is_not_tested),
        PAIR_TEST(an_old_hosts_receives_are_reported_consumed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/verbs/guest.h"

#include <stdlib.h>
#include <string.h>

void restart_with(const char *name, const char *value)
{
    transport_stop();
    setenv(name, value, true);
    assert_int_equal(transport_start(), TRANSPORT_OK);
    unsetenv(name);
}

void deliver(pair_t pair, transport_buffer_t from, transport_buffer_t to)
{
    job_t send, receive;
    post(pair.far, &receive, TRANSPORT_RECEIVE, to);
    post(pair.near, &send, TRANSPORT_SEND, from);
    assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    assert_int_equal(receive.buffers->received, from.size);
    assert_int_equal(memcmp(to.data, from.data, from.size), 0);
}

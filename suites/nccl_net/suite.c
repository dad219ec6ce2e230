#include "suites/nccl_net/rules.h"

/* A narrow rule comes before the broader ones that the same fault would break. */
static const check_rule_t rules[] = {
    {"init", "init succeeds, and devices gives a count.", .run = rule_init, .essential = true},
    {"properties-size", "getProperties writes nothing outside the struct of its version.",
     .run = rule_properties_size, .since = 3, .essential = true},
    {"properties-written", "Every property of every device is written.",
     .run = rule_properties_written},
    {"properties-valid", "The properties have values that NCCL accepts.",
     .run = rule_properties_valid},
    {"fused-device", "makeVDevice refuses, or gives a new device that has properties.",
     .run = rule_fused_device, .since = 9},

    {"handle-size", "listen gives a comm and writes at most 64 bytes, or 128 from v5.",
     .run = rule_handle_size, .essential = true},
    {"connect-returns", "connect returns without waiting for the peer's accept.",
     .run = rule_connect_returns, .essential = true},
    {"accept-returns", "accept returns, with no comm, while nobody has connected.",
     .run = rule_accept_returns, .since = 5, .essential = true},
    {"accept-retried", "accept can be called again until it gives a comm.",
     .run = rule_accept_retried, .since = 5, .essential = true},
    {"connect", "A connection can be made from a copy of the handle, and closed.",
     .run = rule_connect, .essential = true},
    {"null-device-handle", "connect and accept take NULL as the device-handle argument.",
     .run = rule_null_device_handle, .since = 7},

    {"transfer", "Messages arrive unchanged, and test reports their sizes.", .run = rule_transfer,
     .essential = true, .typical = true},
    {"larger-receive", "A receive may be larger than the message, whose own size is reported.",
     .run = rule_larger_receive},
    {"zero-bytes", "A message of no bytes completes at both ends.", .run = rule_zero_bytes},
    {"order", "Messages match receives in the order of posting.", .run = rule_order,
     .typical = true},
    {"null-sizes", "test takes NULL for sizes.", .run = rule_null_sizes},
    {"requests-in-flight",
     "A comm holds 16 requests up to v3, 8 up to v6, and then 32; sends, times maxRecvs.",
     .run = rule_requests_in_flight},
    {"grouped-receive", "Tags pick the buffers of a grouped receive, and each size is reported.",
     .run = rule_grouped_receive, .since = 5},
    {"data-path-returns", "isend, irecv and test return while the peer does nothing.",
     .run = rule_data_path_returns},
    {"optional-completion", "irecv overwrites the marker for optional completion.",
     .run = rule_optional_completion, .since = 9},
    {"larger-send", "A send larger than its receive overruns nothing, and should be an error.",
     .run = rule_larger_send},
    {"flush", "With GPU memory on offer, a flush of a received buffer completes.",
     .run = rule_flush, .advisory = true},
    {"attributes", "setNetAttr takes attributes that are all unset.", .run = rule_attributes,
     .since = 11},

    {"many-connections", "Connections are made in any order, and keep their messages apart.",
     .run = rule_many_connections},
    {"two-processes", "The handle works in another process.", .run = rule_two_processes,
     .ranks = 2},
    {"threads", "Threads use connections of their own at the same time.", .run = rule_threads},
    {"register-in-traffic", "One thread registers memory while another moves data on the comm.",
     .run = rule_register_in_traffic, .since = 5},
    {"descriptors", "Closing a connection closes its file descriptors.", .run = rule_descriptors,
     .advisory = true},

    {"repeated-init", "init can run twice, as NCCL 2.28 and later may have it do.",
     .run = rule_second_init, .since = 6, .until = 10, .advisory = true},
    {"second-init", "After finalize, init succeeds again and the plugin works.",
     .run = rule_second_init, .since = 11},
    {"two-contexts", "Finalizing one context leaves another working.", .run = rule_two_contexts,
     .since = 11},
    {"reload", "After use, the library can be closed, opened and used again.", .run = rule_reload,
     .since = 5},
};

static int64_t start(void)
{
    return HAS(init) ? net_init(&(net_t){0}) : ncclSuccess;
}

static int count_devices(void)
{
    int count = 0;
    CALL_OK(devices, .ndev = OUTPUT(count));
    return count;
}

static void describe_device(int device)
{
    char *path = NULL;
    if (HAS(getProperties)) {
        nccl_describe(net_properties(device));
        return;
    }
    bool has_path = CALL(pciPath, .dev = device, .path = LEND(path)) == ncclSuccess;
    check_describe_string("pciPath", has_path ? path : NULL);
    check_describe_number("ptrSupport", net_pointer_support(device));
}

const check_suite_t tenon_suite = {
    CHECK_RULES(rules),
    NCCL_ON_LOOPBACK,
    .start = start,
    .count_devices = count_devices,
    .describe_device = describe_device,
    .bench = &net_bench,
};

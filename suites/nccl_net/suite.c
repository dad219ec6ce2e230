#include "suites/nccl_net/rules.h"

/* A narrow rule comes before the broader ones that the same fault would break. */
static const check_rule_t rules[] = {
    {"failed-init", "finalize can be called after init has failed.", .run = rule_failed_init,
     .since = 11},
    {"init", "init succeeds, and devices gives a count.", .run = rule_init, .essential = true},
    {"properties-size", "getProperties writes nothing outside the struct of its version.",
     .run = rule_properties_size, .since = 3},
    {"properties-written", "Every property of every device is written.",
     .run = rule_properties_written},
    {"properties-valid", "The properties have values that NCCL accepts.",
     .run = rule_properties_valid},
    {"device-identity", "No two devices have the same guid and port.", .run = rule_device_identity,
     .since = 3, .advisory = true},
    {"device-order", "Devices are numbered in the order of their PCI addresses.",
     .run = rule_device_order, .since = 3, .advisory = true, .needs = "properties-valid"},
    {"settings", "The plugin starts with values of NCCL's variables that NCCL accepts.",
     .run = rule_settings, .ranks = 2},
    {"gid-index", "NCCL_IB_GID_INDEX takes no InfiniBand port away.", .run = rule_gid_index,
     .since = 3, .ranks = 2, .needs = "properties-valid"},
    {"fused-device", "makeVDevice refuses, or gives a new device that has properties.",
     .run = rule_fused_device, .since = 9, .needs = "properties-valid"},

    {"handle-size", "listen gives a comm and writes at most 64 bytes, or 128 from v5.",
     .run = rule_handle_size},
    {"close-listener", "A listener can be closed before any accept.", .run = rule_close_listener},
    {"connect-returns", "connect returns without waiting for the peer's accept.",
     .run = rule_connect_returns},
    {"accept-returns", "accept returns, with no comm, while nobody has connected.",
     .run = rule_accept_returns, .since = 5},
    {"accept-retried", "accept can be called again until it gives a comm.",
     .run = rule_accept_retried, .since = 5, .needs = "accept-returns"},
    {"connect", "A connection can be made from a copy of the handle, and closed.",
     .run = rule_connect, .essential = true},
    {"null-device-handle", "connect and accept take NULL as the device-handle argument.",
     .run = rule_null_device_handle, .since = 7},

    {"transfer", "Messages arrive unchanged.", .run = rule_transfer, .essential = true,
     .typical = true},
    {"sizes", "test reports the size of each message.", .run = rule_sizes},
    {"offsets", "A buffer may start at any byte of a registered region.", .run = rule_offsets},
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
    {"early-tag", "A send whose tag the oldest receive has used up waits for the next receive.",
     .run = rule_early_tag, .since = 5},
    {"same-address", "Two open receives at one address are two requests.", .run = rule_same_address,
     .needs = "data-path-returns"},
    {"optional-completion", "irecv overwrites the marker for optional completion.",
     .run = rule_optional_completion, .since = 9},
    {"larger-send",
     "A send larger than its receive overruns nothing, and should be an error unless regIsGlobal "
     "is set.",
     .run = rule_larger_send},
    {"cut-send", "With regIsGlobal, such a send is cut, and test reports the bytes that went.",
     .run = rule_cut_send, .since = 8, .until = 8},
    {"sender-closes", "A send that is done arrives, even if the sender closes at once.",
     .run = rule_sender_closes},
    {"abort", "Memory can be deregistered, and a comm closed, with a request open.",
     .run = rule_abort},
    {"flush", "With GPU memory on offer, a flush of a received buffer completes.",
     .run = rule_flush, .advisory = true},
    {"flush-after-close", "A flush completes after the sender has closed.",
     .run = rule_flush_after_close, .needs = "flush"},
    {"attributes", "setNetAttr takes attributes that are all unset.", .run = rule_attributes,
     .since = 11},

    {"many-connections", "Connections are made in any order, and keep their messages apart.",
     .run = rule_many_connections, .needs = "connect-returns"},
    {"two-processes", "The handle works in another process.", .run = rule_two_processes,
     .ranks = 2},
    {"threads", "Threads use connections of their own at the same time.", .run = rule_threads},
    {"register-in-traffic", "One thread registers memory while another moves data on the comm.",
     .run = rule_register_in_traffic, .since = 5},
    {"descriptors", "Closing a connection closes its file descriptors.", .run = rule_descriptors,
     .advisory = true, .needs = "connect"},

    {"refused", "connect tries again when a TCP listener refuses it for a moment.",
     .run = rule_refused, .since = 5, .advisory = true, .needs = "connect-returns"},
    {"stranger", "A silent caller at a TCP listener does not keep out the real one.",
     .run = rule_stranger, .since = 5, .advisory = true},
    {"slow-caller", "A real caller that is slow to speak gets through a crowd of silent ones.",
     .run = rule_slow_caller, .since = 5, .advisory = true, .needs = "accept-retried"},
    {"full-backlog", "No send is done on a connection that a full TCP backlog has dropped.",
     .run = rule_full_backlog, .since = 5, .advisory = true, .needs = "connect-returns"},
    {"outage", "No TCP socket of a connection is set to give up within two minutes.",
     .run = rule_outage},
    {"no-route", "connect tries again when the peer has no route for a moment.",
     .run = rule_no_route, .since = 5, .ranks = 2, .advisory = true, .needs = "refused"},
    {"link-local", "By default, an interface with only a link-local address is passed over.",
     .run = rule_link_local, .since = 3, .ranks = 2, .advisory = true, .needs = "properties-valid"},
    {"chosen-device", "Of two interfaces in one subnet, a connection leaves by the one chosen.",
     .run = rule_chosen_device, .since = 3, .ranks = 2, .advisory = true,
     .needs = "properties-valid"},

    {"repeated-init", "init can run twice, as NCCL 2.28 and later may have it do.",
     .run = rule_second_init, .since = 6, .until = 10, .advisory = true},
    {"second-init", "After finalize, init succeeds again and the plugin works.",
     .run = rule_second_init, .since = 11, .needs = "init"},
    {"two-contexts", "Finalizing one context leaves another working.", .run = rule_two_contexts,
     .since = 11, .needs = "init"},
    {"reload", "After use, the library can be closed, opened and used again.", .run = rule_reload,
     .since = 5, .needs = "init"},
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
    .read_settings = nccl_read_settings,
    .start = start,
    .count_devices = count_devices,
    .describe_device = describe_device,
    .bench = &net_bench,
};

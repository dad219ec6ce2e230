/* The rules of NCCL net. suite.c says what each one stands for. */
#ifndef TENON_SUITES_NET_RULES_H
#define TENON_SUITES_NET_RULES_H

#include "suites/nccl_net/host.h"

typedef void net_rule_t(void);

extern const struct bench_suite net_bench;

/* device_rules.c */
net_rule_t rule_init, rule_properties_size, rule_properties_written, rule_properties_valid,
    rule_fused_device, rule_second_init, rule_two_contexts, rule_reload, rule_failed_init,
    rule_settings, rule_gid_index, rule_device_identity, rule_device_order;

/* connection_rules.c */
net_rule_t rule_handle_size, rule_connect_returns, rule_accept_returns, rule_accept_retried,
    rule_connect, rule_null_device_handle, rule_many_connections, rule_two_processes, rule_threads,
    rule_register_in_traffic, rule_descriptors, rule_close_listener;

/* message_rules.c */
net_rule_t rule_transfer, rule_larger_receive, rule_zero_bytes, rule_order, rule_null_sizes,
    rule_requests_in_flight, rule_grouped_receive, rule_data_path_returns, rule_optional_completion,
    rule_larger_send, rule_flush, rule_attributes, rule_sizes, rule_offsets, rule_same_address,
    rule_sender_closes, rule_cut_send, rule_early_tag, rule_abort, rule_flush_after_close;

/* network_rules.c */
net_rule_t rule_refused, rule_stranger, rule_slow_caller, rule_full_backlog, rule_outage;

/* route_rules.c */
net_rule_t rule_link_local, rule_no_route, rule_chosen_device;

#endif

/*
 * Machines for tests and benchmarks: network namespaces that this process makes, and that end with
 * it. Nothing in them can reach anything outside. It takes iproute2 and nftables, but not root.
 */
#ifndef TENON_TESTS_NETWORKS_MACHINES_H
#define TENON_TESTS_NETWORKS_MACHINES_H

typedef struct {
    int fd;
    char path[40]; /* by which other processes can name it, as in `ip link ... netns PATH` */
} machine_t;

/* Comes before any thread starts. Exits with 77, and says why, if namespaces are not allowed. */
void machines_begin(void);

/* Its loopback is up. The calling thread is on it afterwards. */
machine_t machine_new(void);

/* Sockets stay on the machine on which they were opened, and commands run where the thread is. */
void machine_enter(machine_t machine);

/* Gives both an interface `name`, at `subnet`.1/24 and `subnet`.2/24, and ends on the first. */
void machines_link(machine_t first, machine_t second, const char *name, const char *subnet);

/* Waits until the interface, on this machine, is running. */
void machine_await_link(const char *name);

/* Runs a shell command, which has to succeed. */
__attribute__((format(printf, 1, 2))) void machine_run(const char *format, ...);

/* Applies an nftables rule with a counter to what arrives at this machine, until MACHINE_HEAL. */
void machine_filter(const char *rule);

/* A shell command that fails unless the rule has met a packet, and then removes it. */
#define MACHINE_HEAL "nft list table inet faults | grep -q 'packets [1-9]' && nft flush ruleset"

#endif

/*
 * `job PLUGIN`, on two ranks, each on a machine of its own: connects through refusals, and moves
 * data through loss and a partition. At last the partition stays, and the plugin has to end the
 * job.
 */
#include "tests/networks/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/ranks.h"
#include "tests/networks/machines.h"
#include "tests/transport/witness.h"

static uint8_t *data;

void job_require_success(int result, const char *call)
{
    if (result != 0)
        ranks_abort("result %d of %s", result, call);
}

void job_swap(const char *key, const void *mine, void *theirs, size_t size)
{
    if (!ranks_put(key, mine, size) || !ranks_fence() ||
        !ranks_get(1 - ranks_self(), key, theirs, size))
        ranks_abort("cannot swap '%s'", key);
}

/* The launcher's own sockets stay where they were opened, out of reach of the faults. */
static void move_to_linked_machines(void)
{
    machine_t mine = machine_new(), theirs;
    job_swap("machine", &mine, &theirs, sizeof mine);
    if (ranks_self() == 0)
        machine_run("ip link add name nic type veth peer name nic netns %s", theirs.path);
    ranks_fence();
    machine_run("ip address add 192.0.2.%u/24 dev nic && ip link set nic up", 1 + ranks_self());
    machine_await_link("nic");
    setenv("NCCL_SOCKET_IFNAME", "=nic", 1);
}

/* The rule stays until it has met a packet, however late that comes, and for `seconds` more. */
static void disturb(const char *rule, const char *seconds)
{
    if (ranks_self() == 1) {
        machine_filter(rule);
        machine_run(
            "(for try in $(seq 600); do nft list ruleset | grep -q 'packets [1-9]' && break;"
            " sleep 0.05; done; sleep %s; nft flush ruleset) >/dev/null 2>&1 &",
            seconds);
    }
    ranks_fence();
}

static void move_through(const char *trouble, uint64_t seed)
{
    if (ranks_self() == 0)
        fill_pattern(data, JOB_BYTES, seed);
    job_move();
    if (!has_pattern(data, JOB_BYTES, seed))
        ranks_abort("the data were damaged by %s", trouble);
    if (ranks_self() == 1)
        printf("moved data through %s\n", trouble);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const char *log = getenv("JOB_LOG");
    if (log && (!freopen(log, "a", stdout) || dup2(STDOUT_FILENO, STDERR_FILENO) < 0))
        return 2;
    if (argc != 2 || !ranks_join() || ranks_count() != 2)
        return 2;
    move_to_linked_machines();

    /* Rank 0 has no route at first, and then it is refused. */
    disturb("tcp flags syn counter reject with tcp reset", "0.3");
    if (ranks_self() == 0)
        machine_run("ip route add unreachable 192.0.2.2; "
                    "(sleep 0.3; ip route del unreachable 192.0.2.2) >/dev/null 2>&1 &");
    data = job_open(argv[1]);
    move_through("refusals", 1);

    if (ranks_self() == 1)
        machine_filter("meta l4proto tcp numgen inc mod 16 == 5 counter drop");
    ranks_fence();
    move_through("loss", 2);
    if (ranks_self() == 1)
        machine_run(MACHINE_HEAL);

    disturb("meta l4proto tcp counter drop", "1");
    move_through("a partition", 3);

    if (ranks_self() == 1)
        machine_filter("meta l4proto tcp counter drop");
    ranks_fence();
    move_through("a partition that never healed", 4);
    ranks_fence();
    ranks_abort("nothing noticed the partition");
}

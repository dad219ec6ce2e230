#include "tests/networks/machines.h"

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static bool write_file(const char *path, const char *format, unsigned number)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    fprintf(file, format, number);
    return fclose(file) == 0;
}

void machines_begin(void)
{
    char *path;
    require(asprintf(&path, "%s:/usr/sbin:/sbin", getenv("PATH")) > 0, "asprintf");
    setenv("PATH", path, 1);
    free(path);

    unsigned user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0 &&
        (unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) != 0 ||
         !write_file("/proc/self/setgroups", "deny", 0) ||
         !write_file("/proc/self/uid_map", "0 %u 1", user) ||
         !write_file("/proc/self/gid_map", "0 %u 1", group))) {
        printf("this test needs network namespaces, and cannot make one: %m\n");
        exit(77);
    }
    machine_run("mount --make-rprivate / && ip link set lo up");
}

machine_t machine_new(void)
{
    require(unshare(CLONE_NEWNET) == 0, "making a network namespace");
    machine_t machine = {.fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)};
    require(machine.fd >= 0, "opening a network namespace");
    snprintf(machine.path, sizeof machine.path, "/proc/%d/fd/%d", getpid(), machine.fd);
    machine_run("ip link set lo up");
    return machine;
}

void machine_enter(machine_t machine)
{
    require(setns(machine.fd, CLONE_NEWNET) == 0, "entering a network namespace");
}

void machines_link(machine_t first, machine_t second, const char *name, const char *subnet)
{
    machine_enter(second);
    machine_run("ip link add name %s type veth peer name %s netns %s", name, name, first.path);
    machine_run("ip address add %s.2/24 dev %s && ip link set %s up", subnet, name, name);
    machine_enter(first);
    machine_run("ip address add %s.1/24 dev %s && ip link set %s up", subnet, name, name);
    machine_enter(second);
    machine_await_link(name);
    machine_enter(first);
    machine_await_link(name);
}

void machine_await_link(const char *name)
{
    machine_run("for try in $(seq 600); do ip link show %s | grep -q 'state UP' && exit; "
                "sleep 0.05; done; exit 1",
                name);
}

void machine_run(const char *format, ...)
{
    char command[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    require(system(command) == 0, command); /* NOLINT(cert-env33-c): the tests' own commands */
}

void machine_filter(const char *rule)
{
    machine_run("nft 'add table inet faults; "
                "add chain inet faults input { type filter hook input priority 0; }; "
                "add rule inet faults input %s'",
                rule);
}

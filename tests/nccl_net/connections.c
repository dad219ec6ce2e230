/* Benchmark: time and memory per connection, from 100 to 10,000, for each library given. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/nccl_net/host.h"

enum {
    MOST = 10000,
    SPARE_DESCRIPTORS = 16,
    REPEATS = 5,
};

/* The process's own time, so that other load on the machine does not count. */
static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double resident_kib(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    double kib = 0;
    for (char line[128]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, "Anonymous:", 10) == 0)
            kib = strtod(line + 10, NULL);
    if (file)
        fclose(file);
    return kib;
}

static void send_one(link_t link)
{
    buffer_t from = buffer_new(link.sender, 8, 1), to = buffer_new(link.receiver, 8, 2);
    transfer(from, to, 8);
    buffer_free(from);
    buffer_free(to);
}

static void measure(const char *path, int count)
{
    static link_t links[MOST];
    host_load(path, TENON_ANY_VERSION);
    void *context = host_init(-1);
    send_one(link_open(context));

    double memory = resident_kib(), start = microseconds();
    for (int i = 0; i < count; i++) {
        links[i] = link_open(context);
        send_one(links[i]);
    }
    double opened = microseconds();
    for (int i = 0; i < REPEATS * count; i++)
        send_one(links[i % count]);
    double sent = microseconds();
    printf("%-12s %11d %12.1f %12.1f %10.1f\n", net->name, count, (opened - start) / count,
           (sent - opened) / REPEATS / count, (resident_kib() - memory) / count);
}

int main(int argc, char **argv)
{
    allow_all_descriptors();
    int room = (getdtablesize() - SPARE_DESCRIPTORS) / 2;
    printf("Both ends of each connection are in one process. Figures are per connection.\n");
    printf("%-12s %11s %12s %12s %10s\n", "plugin", "connections", "us to open", "us to send",
           "KiB");
    for (int i = 1; i < argc; i++) {
        for (int count = MOST / 100; count <= MOST; count *= 10) {
            fflush(stdout);
            if (fork() == 0) {
                measure(argv[i], MIN(count, room));
                return 0;
            }
            int status = 1;
            if (wait(&status) < 0 || status != 0)
                return 1;
        }
    }
    return 0;
}

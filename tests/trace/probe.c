/* Plugin and host of the probe family. It aborts if the layer alters any value on its way. */
#include "probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/trace/mock.h"

#define EXPECT(condition) ((condition) ? (void)0 : (puts("not so: " #condition), abort()))

static probe_events_t subscriber;
static int busy_polls;

static void nothing(void) {}

static double scale(float factor, long double wide, int8_t small, uint64_t big, bool flag)
{
    return flag && big == UINT64_MAX ? (double)(factor * wide) * small : 0;
}

static probe_point_t mirror(probe_point_t point, const probe_point_t *other)
{
    (void)other;
    point.x = -point.x;
    return point;
}

static const char *greet(const char *name, char *reply, int room)
{
    (void)name;
    snprintf(reply, (size_t)room, "hi");
    return "\"bye\"\n\xff";
}

static int sum(const int *values, int count, const void *device, const int *unknown, long *total)
{
    (void)device, (void)unknown;
    for (*total = 0; count > 0;)
        *total += values[--count];
    return PROBE_OK;
}

static int clash(int words, int call, int next, int layer, pthread_t result)
{
    return words + call + next + layer == 10 && result ? PROBE_BROKEN : PROBE_OK;
}

static int print(const char *format, ...)
{
    return *format;
}

static int subscribe(const void *events)
{
    subscriber = *(const probe_events_t *)events;
    EXPECT(!subscriber.absent);
    return PROBE_OK;
}

static void progress(int count)
{
    for (int i = 0; i < count; i++)
        EXPECT(subscriber.arrived(subscriber.cookie, 8) == 0);
}

static void *submit(int size)
{
    busy_polls = size;
    return &busy_polls;
}

static int query(void *ticket)
{
    return (*(int *)ticket)-- > 0 ? PROBE_BUSY : PROBE_OK;
}

static int secrets(const char *text, const char *sized, const unsigned char *pin,
                   const float *samples, int size, char *plain, uint8_t *first,
                   probe_packet_t *packet)
{
    (void)sized, (void)pin, (void)samples, (void)packet;
    memcpy(plain, text, (size_t)size);
    memcpy(first, text, (size_t)size);
    return PROBE_OK;
}

static void *open_queue(void)
{
    return &subscriber;
}

static void *enqueue(void *queue)
{
    static int tickets[2] = {9, 9}, used;
    EXPECT(queue == &subscriber);
    return &tickets[used++];
}

static void close_queue(void *queue)
{
    EXPECT(queue == &subscriber);
}

static const probe_v1_t plugin = {nothing, scale,   mirror,     greet,    sum,
                                  clash,   print,   subscribe,  progress, submit,
                                  query,   secrets, open_queue, enqueue,  close_queue};

static int arrived(void *cookie, size_t size)
{
    return cookie != &subscriber || size != 8;
}

static void pass_values(const probe_v1_t *probe)
{
    long page = sysconf(_SC_PAGESIZE);
    char *pages =
        mmap(NULL, 2 * (size_t)page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *unreadable = pages + page;
    EXPECT(mprotect(unreadable, (size_t)page, PROT_NONE) == 0);
    char *unterminated = memset(pages + page - 3, 'a', 3);

    probe->nothing();
    EXPECT(probe->scale(0.5f, 3, -2, UINT64_MAX, true) == -3);
    probe_point_t point = {.x = 1.5, .flag = 1, .small = 'a', .colour = PROBE_RED};
    point = probe->mirror(point, unreadable);
    EXPECT(point.x == -1.5 && point.flag && point.colour == PROBE_RED);

    char reply[8];
    EXPECT(probe->greet("you", reply, sizeof reply)[0] == '"');
    probe->greet(unterminated, reply, sizeof reply);
    probe->greet(unreadable, reply, sizeof reply);

    int values[20] = {1, -2, 3};
    long total;
    EXPECT(probe->sum(values, 3, unreadable, unreadable, &total) == PROBE_OK && total == 2);
    probe->sum(values, 20, NULL, NULL, &total);
    probe->sum(unreadable, -1, NULL, NULL, &total);
    EXPECT(probe->clash(1, 2, 3, 4, pthread_self()) == PROBE_BROKEN);
    EXPECT(probe->print == print);
}

static void pass_secrets(const probe_v1_t *probe)
{
    _Alignas(float) static const char secret[] = "SECRETSECRETSECRETSECRETSECRETSECRET";
    char plain[8];
    uint8_t first[8];
    probe_packet_t packet = {.kind = 3, .label = "seen\0SECRET", .key = "SECRETSECRET"};
    probe->secrets(secret, secret, (const unsigned char *)secret, (const float *)secret, 8, plain,
                   first, &packet);
}

/* probe values | probe secrets | probe callbacks COUNT | probe close | probe requests */
int main(int argc, char **argv)
{
    tenon_error_t error;
    tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(probe), 1, &plugin, &error);
    tenon_ladder_t *other =
        ladder ? tenon_open(TENON_FAMILY(nccl_net), 12, &mock_net, &error) : NULL;
    if (!other) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    const probe_v1_t *probe = TENON_TABLE(probe, 1, ladder, NULL);
    if (strcmp(argv[1], "values") == 0) {
        pass_values(probe);
    } else if (strcmp(argv[1], "secrets") == 0) {
        pass_secrets(probe);
    } else if (strcmp(argv[1], "close") == 0) {
        void *queue = probe->open_queue();
        probe->enqueue(queue);
        probe->query(probe->enqueue(queue));
        probe->close_queue(queue);
    } else if (argc == 3) {
        probe->subscribe(&(probe_events_t){.cookie = &subscriber, .arrived = arrived});
        for (int i = 0; i < 100; i++)
            probe->progress(0);
        probe->progress((int)strtol(argv[2], NULL, 10));
    } else {
        void *ticket = probe->submit(3);
        int result = PROBE_BUSY;
        for (int i = 0; i < 50 && result == PROBE_BUSY; i++)
            result = probe->query(ticket);
        int count;
        printf("%d %d\n", result, TENON_TABLE(nccl_net, 12, other, NULL)->devices(&count));
    }
    tenon_close(other);
    tenon_close(ladder);
    return 0;
}

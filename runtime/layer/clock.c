#include "clock.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000u
#define FIRST_BEAT_NS 200000

enum {
    NO_PULSE,
    BEATING,
};

uint64_t tenon_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The kernel uses the TSC only if it is steady, and equal on all cores. */
static bool kernel_trusts_tsc(void)
{
    char name[8] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    if (!file)
        return false;
    bool trusts = fgets(name, sizeof name, file) && strcmp(name, "tsc\n") == 0;
    fclose(file);
    return trusts;
}

/* Reads both clocks at one moment: the tightest of a few tries, in case one is interrupted. */
static uint64_t read_pair(const tenon_clock_t *clock, clockid_t other, uint64_t *ticks)
{
    uint64_t tightest = UINT64_MAX;
    uint64_t ns = 0;
    *ticks = 0;
    for (int i = 0; i < 3; i++) {
        uint64_t before = tenon_read_ticks(clock);
        uint64_t reading = tenon_clock_ns(other);
        uint64_t spread = tenon_read_ticks(clock) - before;
        if (spread < tightest) {
            tightest = spread;
            ns = reading;
            *ticks = before + spread / 2;
        }
    }
    return ns;
}

COLD void tenon_clock_measure(tenon_tracer_t *tracer)
{
    tenon_clock_t *clock = &tracer->clock;
    tenon_header_t *header = tracer->file.header;
    uint64_t now;
    uint64_t ns = read_pair(clock, CLOCK_MONOTONIC, &now) - clock->origin_monotonic;
    uint64_t ticks = now - clock->origin_ticks;
    double rate = clock->uses_tsc && ticks ? (double)ns / (double)ticks : 1;
    __atomic_store(&header->ns_per_tick, &rate, __ATOMIC_RELAXED);
    if (ACQUIRE(clock->pulse) == BEATING)
        POKE(header->heartbeat, now);
}

static void set_pulse(tenon_clock_t *clock, uint32_t pulse)
{
    RELEASE(clock->pulse, pulse);
    syscall(SYS_futex, &clock->pulse, FUTEX_WAKE_PRIVATE, 1, NULL);
}

/*
 * A rank that waits for a collective makes no call, so only this tells how long it waited before it
 * was killed. The first beats come early, so that no stamp lies far beyond what was measured.
 */
static void *beat(void *argument)
{
    tenon_tracer_t *tracer = argument;
    pthread_setname_np(pthread_self(), "tenon-heartbeat");
    set_pulse(&tracer->clock, BEATING);
    for (long rest = FIRST_BEAT_NS; ACQUIRE(tracer->clock.pulse) == BEATING;) {
        tenon_clock_measure(tracer);
        syscall(SYS_futex, &tracer->clock.pulse, FUTEX_WAIT_PRIVATE, BEATING,
                &(struct timespec){.tv_nsec = rest});
        rest = 2 * rest < TENON_HEARTBEAT_NS ? 2 * rest : TENON_HEARTBEAT_NS;
    }
    return NULL;
}

/* The host's signals are not for this thread. Without it the trace is only less exact. */
static void start_heart(tenon_tracer_t *tracer)
{
    tenon_clock_t *clock = &tracer->clock;
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool has_started = pthread_create(&clock->heart, NULL, beat, tracer) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (has_started && ACQUIRE(clock->pulse) == NO_PULSE)
        syscall(SYS_futex, &clock->pulse, FUTEX_WAIT_PRIVATE, NO_PULSE, NULL);
}

void tenon_clock_start(tenon_tracer_t *tracer)
{
    tenon_clock_t *clock = &tracer->clock;
    tenon_header_t *header = tracer->file.header;
    clock->uses_tsc = kernel_trusts_tsc();
    clock->origin_monotonic = read_pair(clock, CLOCK_MONOTONIC, &clock->origin_ticks);
    header->origin_ns = read_pair(clock, CLOCK_REALTIME, &header->origin_ticks);
    header->origin_monotonic = clock->origin_monotonic;
    start_heart(tracer);
    tenon_clock_measure(tracer);
}

void tenon_clock_stop(tenon_tracer_t *tracer)
{
    tenon_clock_measure(tracer);
    if (ACQUIRE(tracer->clock.pulse) == BEATING) {
        set_pulse(&tracer->clock, NO_PULSE);
        pthread_join(tracer->clock.heart, NULL);
    }
}

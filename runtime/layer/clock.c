#include "clock.h"

#define NS_PER_SECOND 1000000000u
#define LONGEST_INTERVAL (1ull << 31) /* in ticks: about a second */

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
        uint64_t before = read_ticks(clock);
        uint64_t reading = tenon_clock_ns(other);
        uint64_t spread = read_ticks(clock) - before;
        if (spread < tightest) {
            tightest = spread;
            ns = reading;
            *ticks = before + spread / 2;
        }
    }
    return ns;
}

void tenon_clock_start(tenon_tracer_t *tracer)
{
    tenon_clock_t *clock = &tracer->clock;
    tenon_header_t *header = tracer->file.header;
    clock->uses_tsc = kernel_trusts_tsc();
    clock->origin_monotonic = read_pair(clock, CLOCK_MONOTONIC, &clock->origin_ticks);
    header->origin_ns = read_pair(clock, CLOCK_REALTIME, &header->origin_ticks);
    tenon_clock_measure(tracer);
}

/* Due whenever the trace has doubled in age, so no stamp lies far beyond what was measured. */
COLD void tenon_clock_measure(tenon_tracer_t *tracer)
{
    tenon_clock_t *clock = &tracer->clock;
    uint64_t now;
    uint64_t ns = read_pair(clock, CLOCK_MONOTONIC, &now) - clock->origin_monotonic;
    uint64_t ticks = now - clock->origin_ticks;
    double rate = clock->uses_tsc && ticks ? (double)ns / (double)ticks : 1;
    if (tracer->file.header)
        __atomic_store(&tracer->file.header->ns_per_tick, &rate, __ATOMIC_RELAXED);
    POKE(clock->due, now + (ticks < LONGEST_INTERVAL ? ticks : LONGEST_INTERVAL));
}

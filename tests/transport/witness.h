/* Watches what code under test says and holds, makes data to check, and ends tests that hang. */
#ifndef TENON_TESTS_TRANSPORT_WITNESS_H
#define TENON_TESTS_TRANSPORT_WITNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Repeats the statement after it, yielding, until `condition` holds. Aborts after a minute. */
#define UNTIL(condition)                                                                           \
    for (time_t started = time(NULL); !(condition); keep_waiting(started, __FILE__, __LINE__))

void keep_waiting(time_t started, const char *file, int line);

void witness_hear(const char *message);
void witness_forget(void);

/* Whether a message since witness_forget holds `words`; "" asks for any. */
bool witness_heard(const char *words);

int count_descriptors(void);
void allow_all_descriptors(void);

/* A seeded generator. */
uint64_t next_random(uint64_t *state);

void fill_pattern(void *data, size_t size, uint64_t seed);
bool has_pattern(const void *data, size_t size, uint64_t seed);

#endif

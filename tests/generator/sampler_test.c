/* Real calls through the words of the language that sampler/ uses. */
#include <limits.h>
#include <string.h>

#include "sampler.h"
#include "tests/support/cmocka.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct {
    int calls;
    long number, other;
    enum status status;
    job_v0_t old_job;
    job_v1_t new_job;
} seen;
static long reply;

static enum status note(long number, long other)
{
    seen.calls++;
    seen.number = number;
    seen.other = other;
    return seen.status;
}

static enum status old_submit(const job_v0_t *job, done_fn done, pthread_t owner)
{
    if (job)
        memcpy(&seen.old_job, job, sizeof *job);
    return note(job != NULL, (long)owner);
}

static enum status new_submit(const job_v1_t *job, done_fn done, pthread_t owner)
{
    memcpy(&seen.new_job, job, sizeof *job);
    return note(0, 0);
}

static enum status old_update(job_v0_t *job)
{
    job->limits[1].cpus++;
    return note(job->retries, 0);
}

static enum status old_list(job_v0_t *jobs, int count)
{
    for (int i = 0; i < count; i++)
        jobs[i].fd += 100 + i;
    return note(count, 0);
}

static limits_v0_t old_widen(limits_v0_t limits)
{
    return (limits_v0_t){(short)(limits.cpus * 2)};
}

static enum status old_count(int *waiting, int *spare, int result)
{
    if (waiting)
        *waiting = (int)reply;
    *spare = 1;
    return note(result, waiting != NULL);
}

static enum status new_count(int result, size_t *waiting, size_t *running)
{
    *waiting = (size_t)reply;
    *running = 1;
    return note(result, 0);
}

static enum status old_weigh(const int *weights, int n, char *ladder)
{
    return note(n ? weights[n - 1] : 0, *ladder);
}

static enum status old_pause(int seconds, bool loudly)
{
    return note(seconds, loudly);
}

static enum status new_suspend(unsigned delay, int mode)
{
    return note(delay, mode);
}

static long new_oldest(void)
{
    return reply;
}

static void *old_find(int id)
{
    return &seen;
}

static void old_drain(int timeout)
{
    note(timeout, 0);
}

static int print(const char *format, ...)
{
    return 0;
}

static const struct queue_ops_v0 old_plugin = {
    "old",     21,        old_submit, old_update,       old_list,           old_widen,
    old_count, old_weigh, old_pause,  .find = old_find, .drain = old_drain, .print = print,
};
static queue_t new_plugin = {
    .name = "new",
    .submit = new_submit,
    .count = new_count,
    .suspend = new_suspend,
    .oldest = new_oldest,
};

static tenon_ladder_t *on_old, *on_new;
static const queue_t *up;
static const struct queue_ops_v0 *down;

static int open_ladders(void **state)
{
    memset(&seen, 0, sizeof seen);
    new_plugin.depth = 5;
    on_old = tenon_open(TENON_FAMILY(sampler), 0, &old_plugin, NULL);
    on_new = tenon_open(TENON_FAMILY(sampler), 2, &new_plugin, NULL);
    up = TENON_TABLE(sampler, 2, on_old, NULL);
    down = TENON_TABLE(sampler, 0, on_new, NULL);
    return !up || !down;
}

static int close_ladders(void **state)
{
    tenon_close(on_old);
    tenon_close(on_new);
    return 0;
}

static void assert_refused(enum status result, enum status expected, const char *reason)
{
    assert_int_equal(result, expected);
    assert_non_null(strstr(tenon_last_refusal(), reason));
}

static job_v1_t valid_job(void)
{
    return (job_v1_t){{{64, 3}, {64, 4}},
                      "short",
                      1,
                      -16,
                      {.port = 80, .flags = 2},
                      {.text = "hello world"},
                      77,
                      REMOTE,
                      {NULL, print},
                      {0},
                      "x"};
}

static void every_kind_of_field_crosses_both_ways(void **state)
{
    job_v1_t job = valid_job();
    assert_int_equal(up->submit(&job, NULL, 12), FINE);
    const job_v0_t *old = &seen.old_job;
    assert_true(old->limits[0].cpus == 3 && old->limits[1].cpus == 4 && seen.other == 12);
    assert_true(old->urgent && old->nice == -16 && old->port == 80 && old->flags == 2);
    assert_true(old->serial == 77 && old->place == REMOTE && old->hooks[1] == print);
    assert_string_equal(old->label, "short");
    assert_string_equal(old->value.text, "hello world");
    assert_int_equal(old->retries, 3);

    assert_int_equal(down->submit(old, NULL, 0), FINE);
    assert_true(seen.new_job.limits[1].processors == 4 && seen.new_job.limits[1].memory == 64);
    assert_true(seen.new_job.nice == -16 && seen.new_job.flags == 2 && seen.new_job.serial == 77);
    assert_memory_equal(seen.new_job.label, (char[16]){"short"}, 16);
    assert_string_equal(seen.new_job.note, "none");

    assert_int_equal(up->submit(NULL, NULL, 0), FINE);
    assert_false(seen.number);
}

static void a_field_that_does_not_fit_stops_the_call(void **state)
{
    job_v1_t wide = valid_job(), strict = valid_job(), wordy = valid_job(), rude = valid_job();
    wide.limits[1].processors = 40000;
    strict.limits[1].memory = 65;
    strcpy(wordy.label, "12345678"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    rude.nice = 16;
    job_v1_t busy = valid_job();
    busy.ports[3] = 1;
    assert_refused(up->submit(&busy, NULL, 0), TOO_BIG, "ports has more than 2");
    assert_refused(up->submit(&wide, NULL, 0), TOO_BIG, "cpus does not fit in short");
    assert_refused(up->submit(&strict, NULL, 0), CANNOT, "memory is not 64");
    assert_refused(up->submit(&wordy, NULL, 0), TOO_BIG, "label has more than 8");
    assert_refused(up->submit(&rude, NULL, 0), TOO_BIG, "nice does not fit");
    assert_int_equal(seen.calls, 0);
}

static void an_inout_struct_is_written_back_whatever_the_result(void **state)
{
    job_v1_t job = valid_job();
    assert_int_equal(up->update(&job), FINE);
    assert_true(job.limits[1].processors == 5 && seen.number == 3);
    seen.status = BROKEN;
    assert_int_equal(up->update(&job), BROKEN);
    assert_int_equal(job.limits[1].processors, 6);
}

static void arrays_of_any_length_are_converted(void **state)
{
    static job_v1_t jobs[41];
    memset(jobs, 0x11, sizeof jobs);
    for (int count = 0; count <= 40; count += 8) {
        assert_int_equal(up->list(jobs, count), FINE);
        assert_true(!count ||
                    (jobs[count - 1].fd == 99 + count && jobs[count - 1].limits[0].memory == 64));
        assert_int_equal(jobs[count].fd, 0x11111111);
    }
    assert_refused(up->list(jobs, -1), TOO_BIG, "negative");

    assert_int_equal(up->weigh((long[]){1, 2, -3}, 3, "x"), FINE);
    assert_true(seen.number == -3 && seen.other == 'x');
    assert_refused(up->weigh((long[]){1, 1L << 31}, 2, "x"), TOO_BIG, "weights");
}

static void outputs_are_checked_after_the_call(void **state)
{
    size_t waiting = 0, running = 0;
    reply = 12;
    assert_int_equal(up->count(4, &waiting, &running), FINE);
    assert_true(waiting == 12 && running == 7 && seen.number == 4);
    assert_int_equal(up->count(4, NULL, NULL), FINE);
    assert_false(seen.other);
    reply = -1;
    assert_refused(up->count(4, &waiting, &running), TOO_BIG, "waiting");
    assert_int_equal(seen.calls, 3);

    int narrow = 0, spare = 0;
    reply = INT_MAX;
    assert_int_equal(down->count(&narrow, &spare, 4), FINE);
    assert_true(narrow == INT_MAX && spare == 5);
    reply++;
    assert_int_equal(down->count(&narrow, &spare, 4), TOO_BIG);
}

static void strict_parameters_must_have_their_stand_in_value(void **state)
{
    assert_int_equal(up->suspend(90, 1), FINE);
    assert_true(seen.number == 90 && !seen.other);
    assert_refused(up->suspend(30, 1), CANNOT, "mode");
    assert_refused(up->suspend(UINT_MAX, 1), TOO_BIG, "delay");

    assert_int_equal(down->pause(61, false), FINE);
    assert_true(seen.number == 61 && seen.other == 1);
    assert_refused(down->pause(61, true), CANNOT, "loudly");
    assert_refused(down->pause(-1, false), TOO_BIG, "delay");
    assert_int_equal(seen.calls, 2);
}

static void other_results_are_converted_or_stood_in_for(void **state)
{
    assert_int_equal(up->widen((limits_v1_t){64, 21}).processors, 42);
    assert_int_equal(up->widen((limits_v1_t){1, 21}).memory, -1);
    reply = 300;
    assert_int_equal(down->oldest(), 300);
    reply = 70000;
    assert_int_equal(down->oldest(), -1);
    assert_ptr_equal(up->find(1), &seen);
    assert_null(up->find(1L << 40));
    assert_int_equal(up->drain(8), FINE);
    assert_int_equal(seen.number, 8);
    assert_true(up->print == print);
}

static void missing_slots_do_as_the_spec_says(void **state)
{
    int total = 0;
    limits_v1_t limits = {1, 1};
    assert_null(up->peek());
    assert_string_equal(tenon_last_refusal(), "a v0 plugin has no peek");
    assert_int_equal(up->stats(&total, &limits), FINE);
    assert_true(total == 9 && !limits.memory && !limits.processors);
    assert_int_equal(down->sweep(&total), FINE);
    assert_int_equal(total, -1);
    assert_true(!up->oldest && !down->update && !up->handler);
}

static void data_members_are_converted(void **state)
{
    assert_string_equal(up->name, "old");
    assert_true(up->depth == 21 && up->width == 42 && down->depth == 5);

    tenon_error_t error;
    new_plugin.depth = 1L << 40;
    tenon_refresh(on_new);
    assert_null(tenon_table(on_new, 0, &error));
    assert_string_equal(error.text,
                        "the plugin cannot be shown as sampler v0: depth does not fit in int");
    assert_non_null(tenon_table(on_new, 1, NULL));
}

static void one_ladder_too_many_is_an_error(void **state)
{
    tenon_error_t error;
    assert_null(tenon_open(TENON_FAMILY(sampler), 0, &old_plugin, &error));
    assert_non_null(strstr(error.text, "raise TENON_LADDERS"));
    assert_null(tenon_table(on_old, 3, &error));
    assert_string_equal(error.text, "sampler has no v3, only v0 to v2");
}

static void each_version_comes_from_the_nearest_newer_table(void **state)
{
    assert_int_equal(tenon_served_by(on_old, 1), 0);
    assert_true(tenon_add(on_old, 2, &new_plugin, NULL));
    assert_true(tenon_served_by(on_old, 0) == 0 && tenon_served_by(on_old, 1) == 2);
    assert_int_equal(TENON_TABLE(sampler, 1, on_old, NULL)->pause(1, 7), FINE);
    assert_int_equal(seen.other, 7);
    assert_int_equal(TENON_TABLE(sampler, 0, on_old, NULL)->pause(1, true), FINE);
    assert_int_equal(seen.other, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_ladders, close_ladders)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kind_of_field_crosses_both_ways),
        TEST(a_field_that_does_not_fit_stops_the_call),
        TEST(an_inout_struct_is_written_back_whatever_the_result),
        TEST(arrays_of_any_length_are_converted),
        TEST(outputs_are_checked_after_the_call),
        TEST(strict_parameters_must_have_their_stand_in_value),
        TEST(other_results_are_converted_or_stood_in_for),
        TEST(missing_slots_do_as_the_spec_says),
        TEST(data_members_are_converted),
        TEST(one_ladder_too_many_is_an_error),
        TEST(each_version_comes_from_the_nearest_newer_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

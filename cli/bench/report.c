/* Tables for people, laid out so that gnuplot reads them too: a block for each test. */
#include "cli/bench/bench.h"
#include "cli/output.h"

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_plugin(FILE *out, const char *before, const json_t *plugin)
{
    fprintf(out, "%s%s v%.0f", before, string_at(plugin, "name"), number(plugin, "abi"));
}

void report_heading(FILE *out, const bench_test_t *test, const json_t *section)
{
    const json_t *against = json_object_get(section, "against");
    fprintf(out, "# %s", test->title);
    print_plugin(out, ": ", json_object_get(section, "plugin"));
    if (against)
        print_plugin(out, " against ", against);

    const char *first = test->has_samples ? "p50 us" : "per second";
    const char *second = test->has_samples ? "p99 us" : "MB/s";
    fprintf(out, "\n# %9s %12s %10s", "bytes", first, second);
    if (against)
        fprintf(out, " %12s %10s %7s  %s", first, second, "ratio", "quartiles");
    fputc('\n', out);
}

static void print_figures(FILE *out, const bench_test_t *test, const json_t *figures)
{
    if (test->has_samples)
        fprintf(out, " %12.2f %10.2f", number(figures, "p50_us"), number(figures, "p99_us"));
    else
        fprintf(out, " %12.0f %10.1f", number(figures, "per_second"),
                number(figures, "bytes_per_second") / 1e6);
}

void report_row(FILE *out, const bench_test_t *test, const json_t *row)
{
    fprintf(out, "%11.0f", number(row, "bytes"));
    print_figures(out, test, json_object_get(row, "plugin"));
    const json_t *ratio = json_object_get(row, "ratio");
    if (ratio) {
        print_figures(out, test, json_object_get(row, "against"));
        fprintf(out, " %7.2f  %.2f %.2f", number(ratio, "median"), number(ratio, "q1"),
                number(ratio, "q3"));
    }
    fputc('\n', out);
    fflush(out);
}

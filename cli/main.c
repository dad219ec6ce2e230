/* `tenon`: picks a command and hands it the rest of the arguments. */
#include <argp.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

/* The C library looks for this one by name. */
__attribute__((visibility("default"))) const char *argp_program_version = "tenon " TENON_VERSION;

static const struct {
    const char *name;
    command_t *run;
} commands[] = {
    {"inspect", inspect_command}, {"check", check_command}, {"bench", bench_command},
    {"wrap", wrap_command},       {"trace", trace_command},
};

static const char overview[] =
    "Explain, test, measure and wrap plugin libraries, and read their traces.\v"
    "Commands:\n"
    "  inspect PLUGIN           its families and versions, and who would load it\n"
    "  check PLUGIN             act as the host, at every version exported\n"
    "  bench PLUGIN             latency and bandwidth by message size\n"
    "  wrap PLUGIN -o OUT.so    offer a binary at every version, with tracing\n"
    "  trace VIEW DIR...        read traces: show, summary, pending, export\n"
    "\n"
    "Each command has its own --help. Exit status: 0 fine, 1 a fault was found, 2 wrong usage.";

static error_t run_command(int key, char *name, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_USAGE);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;

    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(name, commands[i].name) != 0)
            continue;
        static char title[32];
        snprintf(title, sizeof title, "tenon %s", name);
        char **argv = state->argv + state->next - 1;
        argv[0] = title;
        *(exit_status_t *)state->input = commands[i].run(state->argc - state->next + 1, argv);
        state->next = state->argc;
        return 0;
    }
    argp_error(state, "there is no command '%s'", name);
    return 0;
}

int main(int argc, char **argv)
{
    argp_err_exit_status = EXIT_USAGE;
    const struct argp parser = {
        .parser = run_command, .args_doc = "COMMAND [ARGUMENT...]", .doc = overview};
    exit_status_t status = EXIT_FINE;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &status);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_FINE) {
        fputs("tenon: cannot write the report\n", stderr);
        return EXIT_FAULT;
    }
    return (int)status;
}

/* The commands of `tenon`. */
#ifndef TENON_CLI_COMMAND_H
#define TENON_CLI_COMMAND_H

typedef enum {
    EXIT_FINE = 0,
    EXIT_FAULT = 1, /* something is wrong with the plugin or the trace */
    EXIT_USAGE = 2,
} exit_status_t;

/* argv[0] is "tenon NAME", so that argp's messages name the command. */
typedef exit_status_t command_t(int argc, char **argv);

command_t inspect_command, check_command, bench_command, wrap_command, trace_command;

#endif

#include "backends/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static _Atomic(tenon_log_sink_t *) current_sink;

void tenon_log_to(tenon_log_sink_t *sink)
{
    atomic_store(&current_sink, sink);
}

void tenon_log(tenon_log_level_t level, const char *file, int line, const char *format, ...)
{
    int saved_errno = errno;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    tenon_log_sink_t *sink = atomic_load(&current_sink);
    if (sink)
        sink(level, file, line, message);
    else if (level == TENON_LOG_WARNING)
        fprintf(stderr, "tenon: %s\n", message);
    errno = saved_errno;
}

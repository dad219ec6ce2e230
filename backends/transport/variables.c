#include "backends/transport/variables.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "backends/log.h"

const char *variable_text(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

int64_t variable_number(const char *name, int64_t usual)
{
    const char *text = variable_text(name);
    if (!text)
        return usual;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 0);
    if (errno == ERANGE)
        number = usual;
    if (errno == ERANGE || *end)
        TENON_INFO("%s is '%s', which is taken as %" PRId64, name, text, number);
    return number;
}

/* Reads NCCL's environment variables as NCCL does, so that what it accepts works here. */
#ifndef TENON_BACKENDS_TRANSPORT_VARIABLES_H
#define TENON_BACKENDS_TRANSPORT_VARIABLES_H

#include <stdint.h>

/* NULL if it is unset or empty. */
const char *variable_text(const char *name);

/*
 * Decimal, octal or hexadecimal. Text after the number is ignored, and text with no number is 0;
 * both are logged. Gives `usual` if the variable is unset or empty, or overflows.
 */
int64_t variable_number(const char *name, int64_t usual);

#endif

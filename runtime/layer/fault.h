/* TENON_FAULT: makes calls fail, lag or hang. */
#ifndef TENON_FAULT_H
#define TENON_FAULT_H

#include "state.h"

#pragma GCC visibility push(hidden)

bool tenon_faults_configure(tenon_tracer_t *tracer, tenon_text_t *error);
void tenon_faults_apply(tenon_call_t *call);
void tenon_faults_release(tenon_tracer_t *tracer);

#pragma GCC visibility pop

#endif

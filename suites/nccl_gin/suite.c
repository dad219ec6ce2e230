/* GIN's table does the same work as RMA's, so it gets the same rules through its own callers. */
#define SUITE_IS_GIN
// NOLINTBEGIN(bugprone-suspicious-include)
#include "suites/nccl_rma/suite.c"
#include "suites/nccl_rma/host.c"
#include "suites/nccl_rma/job_rules.c"
// NOLINTEND(bugprone-suspicious-include)

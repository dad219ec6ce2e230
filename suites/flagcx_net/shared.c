/* FlagCX's table descends from NCCL's, so it gets the same rules through its own callers. */
#define SUITE_IS_FLAGCX
// NOLINTBEGIN(bugprone-suspicious-include)
#include "suites/nccl_net/connection_rules.c"
#include "suites/nccl_net/links.c"
#include "suites/nccl_net/message_rules.c"
#include "suites/nccl_net/traffic.c"
// NOLINTEND(bugprone-suspicious-include)

-- abi.lock beside this file is the sample of format 1. Never freeze it again.
family "shelf" {
  doc = "Keeps boxes.",
  imports = { "base" },
  table = "shelf_v{N}_t",
  symbol = "shelfPlugin_v{N}",
  result = {
    type = "shelf_result_t",
    ok = "SHELF_OK",
    unsupported = "SHELF_NO",
    out_of_range = "SHELF_TOO_BIG",
  },
}

enum "shelf_result_t" { "SHELF_OK", "SHELF_NO", "SHELF_TOO_BIG" }

constant "SHELF_LABEL = 16"
constant 'SHELF_VENDOR = "a  b"'
typedef "int32_t shelf_weight_t"
typedef "void (*shelf_log_t)(int level, const char *text)"
external "struct timespec" { include = "<time.h>", like = "long[2]" }

struct "shelf_stats_t" {
  field "char label[SHELF_LABEL]",
  field "unsigned full : 1",
  field "unsigned dusty : 1",
  field "short boxes",
  field "union { int whole; float part; }",
  field "shelf_weight_t weight",
}

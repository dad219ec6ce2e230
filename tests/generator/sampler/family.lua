-- An invented interface that uses the words and the C that the shipped families do not.
family "sampler" {
  doc = "A job queue.",
  table = "struct queue_ops",
  symbol = "queue_ops_v{N}",
  result = { type = "enum status", ok = "FINE", unsupported = "CANNOT", out_of_range = "TOO_BIG" },
}

enum "enum status" { "FINE", "CANNOT = -1", "TOO_BIG = CANNOT - 1", "BROKEN = 1 << 2 | 1" }
constant "LABEL_BYTES = 2 * 4"
external "pthread_t" { include = "<pthread.h>", like = "unsigned long" }
typedef "void (*done_fn)(void *user, enum status status)"

union "value_t" {
  field "long number",
  field "char text[12]",
}

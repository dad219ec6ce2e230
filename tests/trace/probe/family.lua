family "probe" {
  doc = "Every kind of parameter and result that a layer has to carry.",
  table = "probe_v{N}_t",
  symbol = "probePlugin_v{N}",
  result = { type = "int", ok = "PROBE_OK", unsupported = "-1", out_of_range = "-2" },
}

constant "PROBE_OK = 0"
constant "PROBE_BUSY = 5"
constant "PROBE_BROKEN = -7"

enum "probe_colour_t" { "PROBE_RED = -1", "PROBE_GREEN = 2" }
external "pthread_t" { include = "<pthread.h>", like = "void *" }

struct "probe_point_t" {
  field "double x",
  field "unsigned flag : 1",
  field "union { short small; char tag[2]; }",
  field "probe_colour_t colour",
}

struct "probe_events_t" {
  field "void *cookie",
  field "int (*arrived)(void *cookie, size_t size)",
  field "void (*absent)(void)",
}

struct "probe_packet_t" {
  field "int kind",
  field "char label[16]",
  field "union { uint64_t head; unsigned char key[16]; }",
}

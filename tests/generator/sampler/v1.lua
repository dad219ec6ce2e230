struct "limits_v{N}_t" {
  field "long processors" { was = "cpus" },
  field "int memory" { after = false, default = "64", strict = true },
}
struct "job_v{N}_t" {
  field "char label[16]",
  field "int ports[4]",
  field "int nice : 8",
  field "char note[6]" { default = '"none"' },
  remove "retries" { dropped = "3" },
}

field "long depth"
field "long width" { after = "name", default = "from->depth * 2L" }

slot "enum status count(int result, size_t *waiting, size_t *running)" {
  out = { "running" },
  default = { running = "7" },
  dropped = { spare = "result + 1" },
}
slot "enum status weigh(const long *weights, int n, const char *ladder)"
slot "enum status pause(unsigned delay, int mode)" {
  was = { delay = "seconds" },
  default = { mode = "delay > 60" },
  dropped = { loudly = "false" },
  strict = { "mode", "loudly" },
}
slot "long oldest(void)"
slot "void *find(long id)"
slot "enum status drain(long timeout)" { returns = "FINE" }
slot "void *peek(void)" { after = false, missing = "unsupported", failure = "NULL" }
slot "enum status stats(int *total, limits_v{N}_t *limits)" {
  out = { "total", "limits" },
  default = { total = "9" },
  missing = "succeed",
}
remove "sweep" { missing = "succeed", dropped = { removed = "-1" } }

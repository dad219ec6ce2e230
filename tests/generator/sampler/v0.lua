struct "job_v{N}_t" {
  field "limits_v{N}_t limits[2]",
  field "char label[LABEL_BYTES]",
  field "unsigned urgent : 1",
  field "int nice : 5",
  field "union { int fd; struct { short port, flags; }; }",
  field "value_t value",
  field "volatile const int serial",
  field "enum { LOCAL, REMOTE = 4 } place",
  field "int (*hooks[2])(const char *, ...)",
  field "int ports[2]",
  field "int retries",
}
struct "limits_v{N}_t" { field "short cpus" }
struct "node_t" {
  field "node_t *next",
  field "long double weight",
  field "char rest[]",
}

field "char name[8]"
field "int depth"

slot "enum status submit(const job_v{N}_t *job, done_fn done, pthread_t owner)" {
  borrowed = { "job" },
}
slot "enum status update(job_v{N}_t *job)" { inout = { "job" } }
slot "enum status list(job_v{N}_t jobs[], int count)" {
  out = { "jobs" },
  length = { jobs = "count" },
}
slot "limits_v{N}_t widen(limits_v{N}_t limits)" { failure = "{-1}" }
slot "enum status count(int *waiting, int *spare, int result)" { out = { "waiting", "spare" } }
slot "enum status weigh(const int *weights, int n, char *ladder)" {
  borrowed = { "weights" },
  length = { weights = "n" },
}
slot "enum status pause(int seconds, bool loudly)"
slot "short oldest(void)" { failure = "-1" }
slot "void *find(int id)" { failure = "NULL" }
slot "void drain(int timeout)"
slot "void delete(node_t *new)"
slot "int print(const char *format, ...)"
slot "void (*handler(int signal))(int)"
slot "enum status sweep(int *removed)" { out = { "removed" } }

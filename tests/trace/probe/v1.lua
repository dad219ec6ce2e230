slot "void nothing(void)"
slot "double scale(float factor, long double wide, int8_t small, uint64_t big, bool flag)"
slot "probe_point_t mirror(probe_point_t point, const probe_point_t *other)"
slot "const char *greet(const char *name, char *reply, int room)" {
  out = { "reply" },
  length = { reply = "room" },
}
slot "int sum(const int *values, int count, const void *device, const int *unknown, long *total)" {
  out = { "total" },
  length = { values = "count", device = "count" },
}
slot "int clash(int words, int call, int next, int layer, pthread_t result)"
slot "int print(const char *format, ...)"
slot "int subscribe(const void *events)"
slot "void progress(int count)"
slot "void *submit(int size)"
slot "int query(void *ticket)"
slot [[int secrets(const char *text, const char *sized, const unsigned char *pin, const float *samples,
                   int size, char *plain, uint8_t *first, probe_packet_t *packet)]] {
  out = { "plain", "first" },
  inout = { "packet" },
  length = { sized = "size", pin = "size", samples = "size", plain = "size" },
}
slot "void *open_queue(void)"
slot "void *enqueue(void *queue)"
slot "void close_queue(void *queue)"

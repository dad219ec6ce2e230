field "const char *name"

slot "shelf_result_t open(shelf_log_t log, void **shelf)" { out = { "shelf" } }
slot "shelf_result_t put(void *shelf, int width, int height)" { doc = "Adds a box." }
slot "shelf_result_t find(void *shelf, base_place_t *place)" { out = { "place" } }
slot "shelf_result_t stats(void *shelf, shelf_stats_t *stats)" { out = { "stats" } }
slot "void close(void *shelf)"

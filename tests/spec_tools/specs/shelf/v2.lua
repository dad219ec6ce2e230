slot "shelf_result_t put(void *shelf, long width, int height, int colour)" {
  default = { colour = "0" },
}
slot "shelf_result_t dust(void *shelf, int passes)" { after = "put", missing = "null" }

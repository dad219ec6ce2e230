version { table = "queue_t", symbol = "queue" }

enum "enum status" { "LATE = 9" }
slot "enum status suspend(unsigned delay, int mode)" { was = "pause", after = "peek" }

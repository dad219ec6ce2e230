-- The table is the same, but a handle grows from 64 bytes to 128.
version {
  first_host = "2.12.7",
  last_host = "2.25.1",
  loses = { down = "listen is refused if its handle takes more than 64 bytes" },
}

slot "listen" { down = { "listen_with_small_handle", needs = { "listen", "closeListen" } } }
slot "connect" { down = "connect_with_wide_handles" }

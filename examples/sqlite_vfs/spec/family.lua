family "sqlite_vfs" {
  doc = "How SQLite reaches the operating system: sqlite3_vfs, at each of its versions.",
  host = "SQLite",
  table = "sqlite_vfs_v{N}_t",
  symbol = "sqlite_vfs", -- SQLite looks up no symbol: an extension registers its table
  version_member = "iVersion",
  result = { type = "int", ok = "SQLITE_OK" },
}

external "sqlite3_file" { include = "<sqlite3.h>" }

constant "SQLITE_OK = 0"
constant "SQLITE_ERROR = 1"
constant "SQLITE_IOERR = 10"
constant "SQLITE_CANTOPEN = 14"

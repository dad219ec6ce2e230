slot "int xCurrentTimeInt64(sqlite_vfs_v{N}_t *vfs, long long *milliseconds)" {
  out = { "milliseconds" },
  up = { "time_from_days", needs = { "xCurrentTime" } },
}

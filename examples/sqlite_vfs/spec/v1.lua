field "int iVersion"
field "int szOsFile" { doc = "The room that xOpen needs for a file." }
field "int mxPathname"
field "sqlite_vfs_v{N}_t *pNext" { doc = "SQLite links the registered tables through this." }
field "const char *zName" { required = true }
field "void *pAppData"

local function method(returns, name, parameters)
  return slot(("%s %s(sqlite_vfs_v{N}_t *vfs, %s)"):format(returns, name, parameters))
end

method("int", "xOpen", "const char *path, sqlite3_file *file, int flags, int *granted") {
  out = { "granted" },
}
method("int", "xDelete", "const char *path, int sync")
method("int", "xAccess", "const char *path, int flags, int *answer") { out = { "answer" } }
method("int", "xFullPathname", "const char *path, int room, char *full")
method("void *", "xDlOpen", "const char *path")
method("void", "xDlError", "int room, char *message")
slot "void (*xDlSym(sqlite_vfs_v{N}_t *vfs, void *library, const char *symbol))(void)"
method("void", "xDlClose", "void *library")

-- These return a count, which `failure` tells from a result.
method("int", "xRandomness", "int count, char *bytes") { failure = "0" }
method("int", "xSleep", "int microseconds") { failure = "0" }

method("int", "xCurrentTime", "double *days") { out = { "days" } }
method("int", "xGetLastError", "int room, char *message") { failure = "0" }

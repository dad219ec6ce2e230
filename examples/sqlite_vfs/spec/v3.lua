typedef "void (*sqlite_vfs_syscall_t)(void)"

slot "int xSetSystemCall(sqlite_vfs_v{N}_t *vfs, const char *name, sqlite_vfs_syscall_t call)" {
  missing = "null",
}
slot "sqlite_vfs_syscall_t xGetSystemCall(sqlite_vfs_v{N}_t *vfs, const char *name)" {
  missing = "null",
}
slot "const char *xNextSystemCall(sqlite_vfs_v{N}_t *vfs, const char *name)" { missing = "null" }

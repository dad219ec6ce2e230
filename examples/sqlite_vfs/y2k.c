/* An SQLite extension with a v1 VFS whose clock has stopped. The usual VFS does the other work. */
#include <sqlite3ext.h>

#include "sqlite_vfs.h"

/* As is common in SQLite, the plugin's own data follows its table. */
typedef struct {
    sqlite_vfs_v1_t table;
    sqlite3_vfs *usual;
} y2k_t;

static sqlite3_vfs *usual(sqlite_vfs_v1_t *vfs)
{
    return ((y2k_t *)vfs)->usual;
}

static int open_file(sqlite_vfs_v1_t *vfs, const char *path, sqlite3_file *file, int flags,
                     int *granted)
{
    return usual(vfs)->xOpen(usual(vfs), path, file, flags, granted);
}

static int delete_file(sqlite_vfs_v1_t *vfs, const char *path, int sync)
{
    return usual(vfs)->xDelete(usual(vfs), path, sync);
}

static int test_access(sqlite_vfs_v1_t *vfs, const char *path, int flags, int *answer)
{
    return usual(vfs)->xAccess(usual(vfs), path, flags, answer);
}

static int find_full_path(sqlite_vfs_v1_t *vfs, const char *path, int room, char *full)
{
    return usual(vfs)->xFullPathname(usual(vfs), path, room, full);
}

static int fill_at_random(sqlite_vfs_v1_t *vfs, int count, char *bytes)
{
    return usual(vfs)->xRandomness(usual(vfs), count, bytes);
}

static int sleep_for(sqlite_vfs_v1_t *vfs, int microseconds)
{
    return usual(vfs)->xSleep(usual(vfs), microseconds);
}

static int tell_time(sqlite_vfs_v1_t *vfs, double *days)
{
    (void)vfs;
    *days = 2451544.5; /* the Julian day at which 2000 began */
    return SQLITE_OK;
}

static y2k_t y2k = {
    .table.iVersion = 1,
    .table.zName = "y2k",
    .table.xOpen = open_file,
    .table.xDelete = delete_file,
    .table.xAccess = test_access,
    .table.xFullPathname = find_full_path,
    .table.xRandomness = fill_at_random,
    .table.xSleep = sleep_for,
    .table.xCurrentTime = tell_time,
};
TENON_PLUGIN(sqlite_vfs, 1, y2k.table);

int sqlite3_extension_init(sqlite3 *database, char **error, const sqlite3_api_routines *api)
{
    (void)database, (void)error;
    y2k.usual = api->vfs_find("unix");
    y2k.table.szOsFile = y2k.usual->szOsFile;
    y2k.table.mxPathname = y2k.usual->mxPathname;
    tenon_refresh(TENON_LADDER(sqlite_vfs));

    sqlite3_vfs *newest = (sqlite3_vfs *)tenon_table(TENON_LADDER(sqlite_vfs), 3, NULL);
    int result = api->vfs_register(newest, true);
    return result == SQLITE_OK ? SQLITE_OK_LOAD_PERMANENTLY : result;
}

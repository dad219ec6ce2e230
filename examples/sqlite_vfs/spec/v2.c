static int time_from_days(ladder_t *ladder, sqlite_vfs_v2_t *vfs, long long *milliseconds)
{
    double days = 0;
    int result = ladder->v1.xCurrentTime(&ladder->v1, &days);
    *milliseconds = (long long)(days * 86400000.0);
    return result;
}

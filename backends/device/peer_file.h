/* Lets another process open an anonymous file of ours, given a few bytes that name it. */
#ifndef TENON_BACKENDS_DEVICE_PEER_FILE_H
#define TENON_BACKENDS_DEVICE_PEER_FILE_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    uint64_t inode; /* tells the file from a later one with the same descriptor */
    int32_t pid;
    int32_t fd;
} peer_file_t;

#define PEER_FILE_NAME "tenon-device"

static inline int create_peer_file(void)
{
    return memfd_create(PEER_FILE_NAME, MFD_CLOEXEC);
}

/* By its name. Its count of links would not tell: that is 0 on Linux, but 1 under gVisor. */
static inline bool is_peer_file(const char *path)
{
    static const char ours[] = "/memfd:" PEER_FILE_NAME;
    char target[sizeof ours - 1];
    return readlink(path, target, sizeof target) == sizeof target &&
           memcmp(target, ours, sizeof target) == 0;
}

static inline peer_file_t name_for_peers(int fd)
{
    struct stat file = {0};
    fstat(fd, &file);
    return (peer_file_t){.inode = file.st_ino, .pid = getpid(), .fd = fd};
}

/* Like `open`. ENOENT means that the file is gone, or has fewer than `size` bytes. */
static inline int open_peer_file(peer_file_t name, uint64_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name.pid, name.fd);
    /* Look first: to open whatever has that number by now might have effects. */
    struct stat file;
    if (stat(path, &file) != 0)
        return -1;
    if (is_peer_file(path) && file.st_ino == name.inode && size <= (uint64_t)file.st_size)
        return open(path, O_RDWR | O_CLOEXEC);
    errno = ENOENT;
    return -1;
}

#endif

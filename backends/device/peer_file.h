/* Lets another process open an anonymous file of ours, given a few bytes that name it. */
#ifndef TENON_BACKENDS_DEVICE_PEER_FILE_H
#define TENON_BACKENDS_DEVICE_PEER_FILE_H

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    uint64_t inode; /* tells the file from a later one with the same descriptor */
    int32_t pid;
    int32_t fd;
} peer_file_t;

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
    if (S_ISREG(file.st_mode) && file.st_nlink == 0 && file.st_ino == name.inode &&
        size <= (uint64_t)file.st_size)
        return open(path, O_RDWR | O_CLOEXEC);
    errno = ENOENT;
    return -1;
}

#endif

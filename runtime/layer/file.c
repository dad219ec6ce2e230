/*
 * The trace file. It is written through shared mappings, so the kernel has every store even if the
 * process is killed. No descriptor stays open: hosts close and reuse those as they please.
 */
#include "file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "guard.h"
#include "identity.h"
#include "process.h"

#define KIB 1024ull
#define DEFAULT_RING (4 * KIB * KIB)
#define SMALLEST_RING (64 * KIB)
#define LARGEST_RING (4 * KIB * KIB * KIB)
#define LARGEST_BLOCK (KIB * KIB)
#define BLOCKS_PER_RING 16

static void warn_once(const char *path, int error)
{
    static bool has_warned;
    if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
        tenon_say("cannot write the trace to %s: %s; the job goes on", path, strerror(error));
}

static uint64_t whole_pages(uint64_t size)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    return (size + page - 1) / page * page;
}

static bool parse_size(const char *text, uint64_t *size)
{
    static const char units[] = "KMG";
    char *end;
    *size = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (!isdigit((unsigned char)*text) || *size > LARGEST_RING || (*end && (!unit || end[1])))
        return false;
    if (unit)
        *size <<= 10 * (unit - units + 1);
    return *size >= SMALLEST_RING && *size <= LARGEST_RING;
}

/* Like mkdir -p. Gives the absolute path, which holds even if the host changes directory. */
static char *make_directory(const char *path)
{
    char *parent = strdup(path);
    if (!parent)
        return NULL;
    for (char *slash = parent; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(parent, 0777);
    }
    free(parent);
    return mkdir(path, 0777) == 0 || errno == EEXIST ? realpath(path, NULL) : NULL;
}

bool tenon_file_configure(tenon_file_t *file, tenon_text_t *error)
{
    const char *directory = secure_getenv("TENON_TRACE");
    const char *size_text = secure_getenv("TENON_TRACE_SIZE");
    bool is_wanted = directory && *directory;
    uint64_t size = DEFAULT_RING;
    if (is_wanted && size_text && *size_text && !parse_size(size_text, &size)) {
        tenon_print(error, "TENON_TRACE_SIZE is '%s': give a size from 64K to 4G", size_text);
        return false;
    }
    uint64_t block_size = size / BLOCKS_PER_RING;
    file->block_size =
        (uint32_t)whole_pages(block_size < LARGEST_BLOCK ? block_size : LARGEST_BLOCK);
    file->blocks_per_ring = (uint32_t)(size / file->block_size);
    if (is_wanted && !(file->directory = make_directory(directory)))
        warn_once(directory, errno);
    return true;
}

static void *remember(tenon_file_t *file, void *address, size_t size)
{
    if (address == MAP_FAILED)
        return NULL;
    tenon_mapping_t *mapping = malloc(sizeof *mapping);
    if (!mapping) {
        munmap(address, size);
        return NULL;
    }
    *mapping = (tenon_mapping_t){address, size, file->mappings};
    RELEASE(file->mappings, mapping);
    return address;
}

/* Reserves the space first: a store into a hole of a full disk would raise SIGBUS. */
static void *map_range(tenon_file_t *file, int descriptor, uint64_t offset, size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) {
        errno = EFBIG; /* and going on would raise SIGXFSZ */
        return NULL;
    }
    do
        errno = posix_fallocate(descriptor, (off_t)offset, (off_t)size);
    while (errno == EINTR);
    if (errno)
        return NULL;
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
    return remember(file, address, size);
}

static int create_unique(tenon_file_t *file, const char *host, const char *family)
{
    static unsigned next_number; /* other libraries in the process have their own */
    int descriptor;
    do {
        int length = snprintf(file->path, sizeof file->path, "%s/%s-%d-%s-%u" TENON_TRACE_SUFFIX,
                              file->directory, host, getpid(), family, next_number++);
        if ((size_t)length >= sizeof file->path) {
            errno = ENAMETOOLONG;
            return -1;
        }
        descriptor = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    } while (descriptor < 0 && errno == EEXIST);
    return descriptor;
}

static void write_header(tenon_tracer_t *tracer, const char *text, size_t size)
{
    tenon_file_t *file = &tracer->file;
    tenon_header_t header = {
        .format = TENON_TRACE_FORMAT,
        .description_size = (uint32_t)size,
        .first_block = (uint32_t)whole_pages(sizeof header + size),
        .block_size = file->block_size,
        .pid = (uint32_t)getpid(),
        .parent = (uint32_t)getppid(),
        .version = (uint32_t)PEEK(tracer->newest_version),
    };
    header.rank = tenon_launcher_rank(&header.rank_count);
    tenon_identify(&header);
    gethostname(header.host, sizeof header.host - 1);
    for (char *slash; (slash = strchr(header.host, '/'));)
        *slash = '_';
    snprintf(header.program, sizeof header.program, "%s", program_invocation_short_name);

    int descriptor = create_unique(file, header.host, tracer->description->family);
    if (descriptor < 0) {
        warn_once(file->directory, errno);
        return;
    }
    /* The mapping keeps the lock, which tells readers that this process lives. */
    flock(descriptor, LOCK_EX);
    file->header = map_range(file, descriptor, 0, header.first_block);
    if (file->header) {
        tenon_guard_files();
        file->size = header.first_block;
        *file->header = header;
        memcpy(file->header + 1, text, size);
        tenon_clock_start(tracer);
        memcpy(file->header->magic, TENON_TRACE_MAGIC, sizeof header.magic);
    } else {
        warn_once(file->directory, errno);
    }
    close(descriptor);
}

/* At the first call, so that a family which the host never uses leaves no file. */
void tenon_file_create(tenon_tracer_t *tracer)
{
    tenon_file_t *file = &tracer->file;
    if (!file->directory || file->was_tried)
        return;
    file->was_tried = true;

    char *text;
    int size = asprintf(&text, tracer->description->text, (long long)tracer->description->ok);
    if (size < 0) {
        warn_once(file->directory, ENOMEM);
        return;
    }
    write_header(tracer, text, (size_t)size);
    free(text);
}

/* The file is read-only, so that a stray `>` cannot empty it. */
static int reopen(const tenon_file_t *file)
{
    struct stat status;
    if (stat(file->path, &status) != 0)
        return -1;
    if ((uint64_t)status.st_size < file->size) {
        errno = ESTALE; /* to lengthen it would hide from the guard that it was cut */
        return -1;
    }
    int descriptor = open(file->path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0 && errno == EACCES && chmod(file->path, status.st_mode | S_IWUSR) == 0) {
        descriptor = open(file->path, O_RDWR | O_CLOEXEC);
        chmod(file->path, status.st_mode);
    }
    return descriptor;
}

void tenon_file_note_loss(tenon_file_t *file, tenon_loss_t loss)
{
    if (file->header)
        __atomic_or_fetch(&file->header->losses, loss, __ATOMIC_RELAXED);
}

tenon_block_t *tenon_file_grow(tenon_file_t *file, uint32_t magic, size_t size, tenon_loss_t loss)
{
    if (!file->header || PEEK(file->is_lost))
        return NULL;
    int cancel_state; /* open and close would be new cancellation points in the host's call */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    size = whole_pages(size);
    int descriptor = reopen(file);
    tenon_block_t *block = descriptor < 0 ? NULL : map_range(file, descriptor, file->size, size);
    if (block) {
        file->size += size;
        block->size = (uint32_t)size;
        RELEASE(block->magic, magic);
        INCREMENT(file->header->block_count);
    } else {
        warn_once(file->directory, errno);
        tenon_file_note_loss(file, loss);
    }
    if (descriptor >= 0)
        close(descriptor);
    pthread_setcancelstate(cancel_state, NULL);
    return block;
}

static void *map_private(void *address, size_t size)
{
    return mmap(address, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

tenon_block_t *tenon_private_block(tenon_file_t *file)
{
    return remember(file, map_private(NULL, file->block_size), file->block_size);
}

void tenon_file_unmap(tenon_file_t *file)
{
    for (const tenon_mapping_t *it = ACQUIRE(file->mappings); it; it = it->next)
        map_private(it->address, it->size);
}

/* For a child of fork. */
void tenon_file_disown(tenon_file_t *file)
{
    tenon_file_unmap(file);
    file->header = NULL;
    file->was_tried = false;
    file->is_lost = false;
}

void tenon_file_release(tenon_file_t *file)
{
    for (tenon_mapping_t *it = file->mappings, *next; it; it = next) {
        next = it->next;
        munmap(it->address, it->size);
        free(it);
    }
    free(file->directory);
}

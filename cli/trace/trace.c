/* Finds and opens trace files. */
#include "cli/trace/trace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"

#define MAX_DESCRIPTION (16u << 20)
#define MAX_BLOCK (1u << 20)
#define MAX_TIME (INT64_C(1) << 62)

static void *checked(void *memory)
{
    if (!memory) {
        fputs("tenon trace: out of memory\n", stderr);
        exit(EXIT_FAULT);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *grown(void *array, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? checked(reallocarray(array, count ? 2 * count : 1, size)) : array;
}

void sort(void *array, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (array)
        qsort(array, count, size, compare);
}

static bool skip(const trace_t *trace, const char *why)
{
    fprintf(stderr, "tenon trace: warning: skipping %s: %s\n", trace->path, why);
    return false;
}

void trace_warn_damaged(trace_t *trace, const char *how)
{
    /* A writer at work can leave any part half written for a moment. */
    if (!trace->is_damaged && !trace->is_live)
        fprintf(stderr, "tenon trace: warning: %s is %s; reading what is left\n", trace->path, how);
    trace->is_damaged = true;
}

static int64_t clamp_time(double ns)
{
    return ns >= (double)MAX_TIME ? MAX_TIME : ns <= (double)-MAX_TIME ? -MAX_TIME : (int64_t)ns;
}

int64_t trace_duration(const trace_t *trace, uint64_t from_ticks, uint64_t to_ticks)
{
    if (to_ticks <= from_ticks)
        return 0;
    return clamp_time((double)(to_ticks - from_ticks) * trace->header.ns_per_tick);
}

int64_t trace_time(const trace_t *trace, uint64_t ticks)
{
    const tenon_header_t *header = &trace->header;
    int64_t ns = (int64_t)header->origin_ns + trace_duration(trace, header->origin_ticks, ticks);
    return ns < MAX_TIME ? ns : MAX_TIME;
}

int64_t traces_origin(const trace_set_t *set)
{
    int64_t origin = MAX_TIME;
    for (size_t i = 0; i < set->count; i++)
        if ((int64_t)set->traces[i].header.origin_ns < origin)
            origin = (int64_t)set->traces[i].header.origin_ns;
    return origin;
}

static bool read_header(trace_t *trace)
{
    tenon_header_t *header = &trace->header;
    ssize_t got = pread(trace->descriptor, header, sizeof *header, 0);
    if (got == 0)
        return false; /* a full disk leaves one for each rank, so they are only counted */
    if (got != sizeof *header ||
        memcmp(header->magic, TENON_TRACE_MAGIC, sizeof header->magic) != 0)
        return skip(trace, "it is not a trace, or was cut before its first record");
    if (header->format < 1 || header->format > TENON_TRACE_FORMAT) {
        tenon_text_t why = TENON_TEXT(100);
        tenon_print(&why, "it has format %u, and this program reads formats 1 to %d",
                    header->format, TENON_TRACE_FORMAT);
        return skip(trace, why.start);
    }
    size_t size = header->format == 1 ? TENON_HEADER_SIZE_IN_1 : sizeof *header;
    memset((char *)header + size, 0, sizeof *header - size);
    if (header->description_size > MAX_DESCRIPTION || header->block_size < TENON_BLOCK_UNIT ||
        header->block_size > MAX_BLOCK || header->block_size % TENON_BLOCK_UNIT ||
        header->origin_ns >= MAX_TIME || !(header->ns_per_tick > 0 && header->ns_per_tick < 1e6))
        return skip(trace, "its header is damaged");

    char *text = allocate(header->description_size, 1);
    if (pread(trace->descriptor, text, header->description_size, (off_t)size) ==
        header->description_size)
        trace->description = description_parse(text, header->description_size);
    free(text);
    return trace->description || skip(trace, "its description of the slots is damaged");
}

/* The place of a block's kind in a trace's list, from 1; or 0 if it is no block. */
static uint64_t kind_of(const tenon_block_t *block)
{
    return block->magic == TENON_BLOCK_OF_RECORDS   ? 1
           : block->magic == TENON_BLOCK_OF_OBJECTS ? 2
           : block->magic == TENON_BLOCK_OF_COMM    ? 3
                                                    : 0;
}

static int compare_blocks(const void *left, const void *right)
{
    const tenon_block_t *a = &((const block_t *)left)->header;
    const tenon_block_t *b = &((const block_t *)right)->header;
    int order = compare_numbers(kind_of(a), kind_of(b));
    order = order ? order : compare_numbers(a->ring, b->ring);
    return order ? order : compare_numbers(a->serial, b->serial);
}

void trace_list_blocks(trace_t *trace)
{
    const tenon_header_t *header = &trace->header;
    block_t block = {.offset = header->first_block};
    for (uint32_t size; pread(trace->descriptor, &block.header, sizeof block.header,
                              (off_t)block.offset) == sizeof block.header;
         block.offset += size) {
        size = block.header.size ? block.header.size : header->block_size;
        if (!kind_of(&block.header) || size > MAX_BLOCK || size % TENON_BLOCK_UNIT) {
            size = TENON_BLOCK_UNIT;
            continue;
        }
        if (block.header.used > size - sizeof block.header) {
            trace_warn_damaged(trace, "damaged");
            block.header.used = size - (uint32_t)sizeof block.header;
        }
        trace->blocks = grown(trace->blocks, trace->block_count, sizeof block);
        trace->blocks[trace->block_count++] = block;
        trace->record_blocks += block.header.magic == TENON_BLOCK_OF_RECORDS;
        trace->first_comm += block.header.magic != TENON_BLOCK_OF_COMM;
    }
    if (trace->block_count < header->block_count)
        trace_warn_damaged(trace, "cut short or damaged");
    sort(trace->blocks, trace->block_count, sizeof block, compare_blocks);

    for (size_t i = 0; i < trace->record_blocks; i++) {
        const tenon_block_t *it = &trace->blocks[i].header;
        const tenon_block_t *before = i ? &trace->blocks[i - 1].header : NULL;
        uint64_t previous = before && before->ring == it->ring ? before->serial : 0;
        trace->has_lost_records |= it->serial > previous + 1;
    }
}

/* A folder that is named twice must not count twice. */
static bool has_file(const trace_set_t *set, const struct stat *file)
{
    for (const trace_t *it = set->traces; it < set->traces + set->count; it++)
        if (it->device == file->st_dev && it->inode == file->st_ino)
            return true;
    return false;
}

static void add_file(trace_set_t *set, const char *path)
{
    struct stat file = {0};
    if (stat(path, &file) == 0 && has_file(set, &file))
        return;
    trace_t trace = {.path = checked(strdup(path)),
                     .device = file.st_dev,
                     .inode = file.st_ino,
                     .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (trace.descriptor >= 0) {
        trace.is_live = flock(trace.descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        flock(trace.descriptor, LOCK_UN);
    }
    if (trace.descriptor < 0 ? skip(&trace, strerror(errno)) : read_header(&trace)) {
        tenon_text_t host = {trace.host, sizeof trace.host, 0};
        tenon_print_escaped(&host, trace.header.host, sizeof trace.header.host);
        set->traces = grown(set->traces, set->count, sizeof trace);
        set->traces[set->count++] = trace;
        return;
    }
    trace_close(&trace);
    set->lost_files = grown(set->lost_files, set->lost_count, sizeof(int64_t));
    set->lost_files[set->lost_count++] = clamp_time((double)file.st_mtime * 1e9);
}

static int is_trace_name(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, TENON_TRACE_SUFFIX) == 0;
}

bool traces_add(trace_set_t *set, const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_trace_name, alphasort);
    if (count < 0 && errno == ENOTDIR && access(path, R_OK) == 0) {
        add_file(set, path);
        return true;
    }
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        char *file;
        if (asprintf(&file, "%s/%s", path, entries[i]->d_name) < 0)
            file = NULL;
        add_file(set, checked(file));
        free(file);
        free(entries[i]);
    }
    free((void *)entries);
    return true;
}

const char *trace_flaw(const trace_t *trace)
{
    if (trace->header.losses & TENON_LOST_OBJECTS)
        return "it had no room for some handles, requests or communicators";
    if (trace->header.losses & TENON_LOST_CALLS)
        return "it had no room for the calls of a thread";
    if (trace->is_stale)
        return "another machine writes it, and the file system shows that late";
    if (trace->is_damaged && !trace->is_live)
        return "it is cut short or damaged";
    return trace->header.losses ? "it had no room for older calls" : NULL;
}

void trace_close(trace_t *trace)
{
    if (trace->descriptor >= 0)
        close(trace->descriptor);
    free(trace->blocks);
    free(trace->path);
}

void traces_close(trace_set_t *set)
{
    for (size_t i = 0; i < set->count; i++)
        trace_close(&set->traces[i]);
    free(set->traces);
    free(set->lost_files);
    descriptions_free();
}

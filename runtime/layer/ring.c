#include "ring.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"
#include "file.h"
#include "process.h"

/* A block stays while a call that began in it is running: callbacks can lap the ring. */
static tenon_block_t *oldest_free_block(const tenon_thread_t *thread)
{
    tenon_block_t *oldest = NULL;
    for (uint32_t i = 0; i < thread->block_count; i++) {
        tenon_block_t *block = thread->blocks[i];
        if (!block->running && (!oldest || block->serial < oldest->serial))
            oldest = block;
    }
    return oldest;
}

COLD bool tenon_next_block(tenon_tracer_t *tracer, tenon_thread_t *thread)
{
    int saved_errno = errno;
    tenon_block_t *block = NULL;
    if (thread->block_count < tracer->file.blocks_per_ring && !thread->cannot_grow) {
        tenon_lock_tracers();
        block = tenon_file_grow(&tracer->file, TENON_BLOCK_OF_RECORDS, tracer->file.block_size,
                                thread->block_count ? TENON_SHORT_RING : TENON_LOST_CALLS);
        tenon_unlock_tracers();
        if (block)
            thread->blocks[thread->block_count++] = block;
        thread->cannot_grow = !block;
    }
    if (!block)
        block = oldest_free_block(thread);
    if (block) {
        RELEASE(block->used, 0);
        RELEASE(block->serial, ++thread->serial);
        block->ring = thread->ring;
        if (block->thread != thread->id)
            prctl(PR_GET_NAME, block->thread_name);
        block->thread = thread->id;
        thread->block = block;
        tenon_clock_measure(tracer);
    }
    errno = saved_errno;
    return block != NULL;
}

/* Asking the kernel spares us a key destructor, whose code could be unloaded while it runs. */
static tenon_thread_t *find_vacant(const tenon_tracer_t *tracer)
{
    for (tenon_thread_t *thread = tracer->threads; thread; thread = thread->next)
        if (!thread->is_inherited && syscall(SYS_tgkill, getpid(), thread->id, 0) != 0 &&
            errno == ESRCH && ACQUIRE(thread->handover))
            return thread;
    return NULL;
}

static tenon_thread_t *add_thread(tenon_tracer_t *tracer)
{
    bool records = tracer->file.header != NULL;
    size_t blocks = records ? tracer->file.blocks_per_ring : 0;
    tenon_thread_t *thread = calloc(1, sizeof *thread + blocks * sizeof(tenon_block_t *));
    if (thread && records && !(thread->folds = calloc(TENON_FOLD_PLACES, sizeof *thread->folds))) {
        free(thread);
        return NULL;
    }
    if (thread) {
        thread->room = tracer->file.block_size - (uint32_t)sizeof(tenon_block_t);
        thread->ring = tracer->ring_count++;
        thread->next = tracer->threads;
        tracer->threads = thread;
    }
    return thread;
}

COLD tenon_thread_t *tenon_attach(tenon_tracer_t *tracer)
{
    static tenon_thread_t without_memory = {.ring = UINT32_MAX};
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tenon_lock_tracers();
    tenon_watch_for_exit();
    tenon_file_create(tracer);
    tenon_thread_t *thread = find_vacant(tracer);
    thread = thread ? thread : add_thread(tracer);
    if (thread)
        thread->id = (uint32_t)syscall(SYS_gettid);
    tenon_unlock_tracers();

    if (thread && thread->folds) {
        if (thread->fold_count)
            memset(thread->folds, 0, TENON_FOLD_PLACES * sizeof *thread->folds);
        thread->fold_count = 0;
        thread->block = NULL;
        tenon_next_block(tracer, thread);
    }
    thread = thread ? thread : &without_memory;
    pthread_setspecific(tracer->thread_key, thread);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return thread;
}

void tenon_note(tenon_tracer_t *tracer, tenon_status_t status, unsigned site, const char *text)
{
    tenon_thread_t *thread = tenon_this_thread(tracer);
    if (!thread->block || (thread->block->used + TENON_MAX_RECORD > thread->room &&
                           !tenon_next_block(tracer, thread)))
        return;

    tenon_block_t *block = thread->block;
    tenon_record_t *record = (void *)((char *)(block + 1) + block->used);
    size_t length = strnlen(text, TENON_MAX_RECORD - sizeof *record - 1);
    size_t room = (length + 8) & ~(size_t)7;
    uint64_t now = tenon_read_ticks(&tracer->clock);
    *record = (tenon_record_t){.mark = TENON_RECORD_MARK,
                               .status = (uint8_t)status,
                               .size = (uint16_t)(sizeof *record + room),
                               .site = (uint16_t)site,
                               .start = now,
                               .end = now,
                               .count = 1,
                               .last = now};
    memset(record->words, 0, room);
    memcpy(record->words, text, length);
    RELEASE(block->used, block->used + record->size);
    RELEASE(thread->handover, true);
}

void tenon_add_fold(const tenon_call_t *call, uint64_t key)
{
    tenon_thread_t *thread = call->thread;
    /* Abandoned polls pile up. Those still going lose no more than one record each by this. */
    if (thread->fold_count >= TENON_FOLD_PLACES / 4 * 3) {
        memset(thread->folds, 0, TENON_FOLD_PLACES * sizeof *thread->folds);
        thread->fold_count = 0;
    }
    tenon_fold_t *fold = tenon_fold_place(thread, call->site, key);
    thread->fold_count += !fold->site;
    *fold = (tenon_fold_t){.site = call->site,
                           .key = key,
                           .record = call->record,
                           .outputs = call->outputs,
                           .block = call->block,
                           .block_serial = call->block->serial,
                           .object = call->subject,
                           .object_state = call->subject ? call->subject_state : 0};
}

/* Linear probing: later entries move back so that no search stops at the gap. */
void tenon_drop_fold(tenon_thread_t *thread, tenon_fold_t *fold)
{
    tenon_fold_t *folds = thread->folds;
    unsigned gap = (unsigned)(fold - folds);
    for (unsigned i = (gap + 1) % TENON_FOLD_PLACES; folds[i].site;
         i = (i + 1) % TENON_FOLD_PLACES) {
        unsigned from_home = (i - tenon_fold_home(folds[i].site, folds[i].key)) % TENON_FOLD_PLACES;
        if (from_home >= (i - gap) % TENON_FOLD_PLACES) {
            folds[gap] = folds[i];
            gap = i;
        }
    }
    folds[gap].site = NULL;
    thread->fold_count--;
}

/*
 * What one GPU thread does of a copy whose runs are long, and not aligned to 16 bytes.
 *
 * Each run has a chunk for every aligned word of its target. A chunk's thread loads the aligned
 * word of the source in which that word's bytes begin, gets the next from its neighbour, and shifts
 * the two into place. So only the two ends of a run need narrow stores.
 */
#ifndef TENON_KERNELS_REALIGN_H
#define TENON_KERNELS_REALIGN_H

#include "kernels/thread.h"

static_assert(TENON_JOB_BATCH(16) == TENON_SEARCHES, "one search finds a batch's runs");

#define TENON_WARP 32 /* AMD's may be two of these */

#ifdef __HIP__
#define TENON_FROM_NEXT_THREAD(value) __shfl_down((unsigned long long)(value), 1, TENON_WARP)
#else
#define TENON_FROM_NEXT_THREAD(value) __shfl_down_sync(~0U, (unsigned long long)(value), 1)
#endif

typedef struct {
    int64_t packed, laid_out; /* where its run starts on each side */
    int64_t size;             /* of the run */
    uint64_t number;          /* within the run */
    bool is_last;
} tenon_chunk_t;

/* What a chunk has loaded, and has yet to store. */
typedef struct {
    tenon_word_t word, next;
    char *target;
    unsigned skew;       /* of the target's first byte in `word` */
    unsigned first, end; /* the bytes of the target that belong to the run */
    bool has_next;
} tenon_cargo_t;

TENON_INLINE unsigned tenon_within_word(int64_t offset)
{
    return offset < 0 ? 0 : offset > 16 ? 16 : (unsigned)offset;
}

TENON_INLINE void tenon_move_piece(char *address, tenon_word_t *word, unsigned at, unsigned width,
                                   bool stores)
{
    const tenon_variant_t piece = {NULL, width, false, false};
    const unsigned shift = at % 8 * 8;
    if (stores) {
        const tenon_word_t bits = {(at < 8 ? word->low : word->high) >> shift, 0};
        tenon_write(piece, address + at, bits);
    } else {
        const uint64_t bits = tenon_read(piece, address + at).low << shift;
        word->low |= at < 8 ? bits : 0;
        word->high |= at < 8 ? 0 : bits;
    }
}

/* Moves some bytes of an aligned word in as few aligned pieces as there can be. */
TENON_INLINE void tenon_move_bytes(char *address, tenon_word_t *word, unsigned first, unsigned end,
                                   bool stores)
{
    TENON_EACH(i, 8, 8)
    {
        const bool rising = i < 4;
        const unsigned width = rising ? 1U << i : 128U >> i;
        if ((!rising || first & width) && first + width <= end) {
            tenon_move_piece(address, word, first, width, stores);
            first += width;
        }
    }
}

/* A word may take in bytes of a gap between runs, but none from outside the source's bounds. */
TENON_INLINE void tenon_load_word(const tenon_job_t *job, char *address, tenon_word_t *word)
{
    if (address >= job->source_start && address + 16 <= job->source_end)
        *word = *(const tenon_word_t *)address;
    else
        tenon_move_bytes(address, word, tenon_within_word(job->source_start - address),
                         tenon_within_word(job->source_end - address), false);
}

TENON_INLINE void tenon_find_chunks(tenon_variant_t v, uint64_t positions[], tenon_chunk_t chunks[])
{
    const tenon_job_t *job = v.job;
    const tenon_level_t *runs = &job->nest.levels[0];
    uint64_t steps[TENON_JOB_MAX_BATCH];
    int64_t offsets[TENON_JOB_MAX_BATCH];
    TENON_EACH_IN_BATCH (i, v) {
        steps[i] = tenon_take_step(v, 0, &positions[i]);
        offsets[i] = 0;
        const tenon_chunk_t chunk = {(int64_t)(positions[i] * job->level_bytes), 0,
                                     (int64_t)job->level_bytes, steps[i],
                                     steps[i] + 1 == runs->count};
        chunks[i] = chunk;
    }
    tenon_locate(v, 1, positions, offsets);
    TENON_EACH_IN_BATCH (i, v)
        chunks[i].laid_out = offsets[i];
    if (!runs->blocks)
        return;

    const int64_t *shifts = job->tables + runs->table, *starts = shifts + runs->blocks;
    const tenon_search_t search = {starts, job->tables + job->chunk_guide, runs->grain, true};
    uint32_t blocks[TENON_JOB_MAX_BATCH];
    tenon_find_blocks(search, steps, blocks);
    TENON_EACH_IN_BATCH (i, v) {
        const int64_t start = starts[blocks[i]], end = starts[blocks[i] + 1];
        chunks[i].packed += start;
        chunks[i].laid_out += start + shifts[blocks[i]];
        chunks[i].size = end - start;
        chunks[i].number -= TENON_FIRST_CHUNK(start, blocks[i]);
        chunks[i].is_last = steps[i] + 1 == TENON_FIRST_CHUNK(end, blocks[i] + 1);
    }
}

TENON_INLINE tenon_cargo_t tenon_load_chunk(const tenon_job_t *job, tenon_chunk_t chunk,
                                            bool exists, bool ends_warp)
{
    char *packed = job->packed + chunk.packed, *laid_out = job->laid_out + chunk.laid_out;
    char *to = job->unpack ? laid_out : packed, *from = job->unpack ? packed : laid_out;

    /* Where in the run the target's word and the source's begin, which may be before it does. */
    const int64_t at = (int64_t)(chunk.number * 16) - (int64_t)((uintptr_t)to % 16);
    const unsigned skew = (unsigned)((uintptr_t)(from + at) % 16);
    const int64_t source = at - skew;

    tenon_cargo_t cargo = {{0, 0},
                           {0, 0},
                           to + at,
                           skew,
                           tenon_within_word(-at),
                           exists ? tenon_within_word(chunk.size - at) : 0,
                           chunk.is_last || ends_warp};
    if (exists && source > -16 && source < chunk.size)
        tenon_load_word(job, from + source, &cargo.word);
    if (exists && cargo.has_next && skew && source + 16 < chunk.size)
        tenon_load_word(job, from + source + 16, &cargo.next);
    return cargo;
}

TENON_INLINE uint64_t tenon_funnel(uint64_t low, uint64_t high, unsigned bits)
{
    return low >> bits | high << 1 << (63 - bits);
}

TENON_INLINE void tenon_store_chunk(tenon_cargo_t cargo)
{
    const tenon_word_t word = cargo.word;
    const tenon_word_t given = {TENON_FROM_NEXT_THREAD(word.low),
                                TENON_FROM_NEXT_THREAD(word.high)};
    const tenon_word_t next = {cargo.has_next ? cargo.next.low : given.low,
                               cargo.has_next ? cargo.next.high : given.high};

    const bool far = cargo.skew >= 8;
    const uint64_t middle = far ? next.low : word.high;
    tenon_word_t shifted = {tenon_funnel(far ? word.high : word.low, middle, cargo.skew % 8 * 8),
                            tenon_funnel(middle, far ? next.high : next.low, cargo.skew % 8 * 8)};
    if (cargo.first == 0 && cargo.end == 16)
        *(tenon_word_t *)cargo.target = shifted;
    else
        tenon_move_bytes(cargo.target, &shifted, cargo.first, cargo.end, true);
}

TENON_INLINE void tenon_realign_batch(tenon_variant_t v, uint64_t first)
{
    uint64_t positions[TENON_JOB_MAX_BATCH];
    tenon_chunk_t chunks[TENON_JOB_MAX_BATCH];
    tenon_cargo_t cargoes[TENON_JOB_MAX_BATCH];
    TENON_EACH_IN_BATCH (i, v)
        positions[i] = tenon_position(v, first, i);
    tenon_find_chunks(v, positions, chunks);
    TENON_EACH_IN_BATCH (i, v)
        cargoes[i] = tenon_load_chunk(v.job, chunks[i], tenon_exists(v, first, i),
                                      first % TENON_WARP == TENON_WARP - 1);
    TENON_EACH_IN_BATCH (i, v)
        tenon_store_chunk(cargoes[i]);
}

/* The threads of a warp exchange words, so they all go on for as long as its first has work. */
TENON_INLINE void tenon_realign(const tenon_job_t *job, unsigned unit, unsigned block,
                                unsigned blocks, unsigned thread)
{
    const uint64_t tile = (uint64_t)TENON_JOB_THREADS * TENON_JOB_BATCH(unit);
    const tenon_variant_t narrow = {job, unit, false, true}, wide = {job, unit, false, false};
    for (uint64_t first = block * tile + thread; first - thread % TENON_WARP < job->units;
         first += blocks * tile) {
        if (job->narrow)
            tenon_realign_batch(narrow, first);
        else
            tenon_realign_batch(wide, first);
    }
}

#endif

/* Packing, unpacking and reducing through the driver's table, against the reference. */
#include "tests/kernels/driver.h"
#include "tests/kernels/reference.h"

#define RANDOM_TREES 3000
#define RANDOM_REDUCTIONS 12
#define MARGIN 64
#define ARENA_SIZE ((size_t)64 << 20)

#define LIST(...) ((const intptr_t[]){__VA_ARGS__})

typedef struct {
    type_t *type;
    intptr_t count;
    yaksa_op_t op;
    leaf_t element;    /* for a reduction */
    int laid_out_skew; /* bytes past a well aligned address */
    int packed_skew;
} trial_t;

/* One side of a trial, with its margins: on the host, as expected afterwards, and on the device. */
typedef struct {
    char *host;
    char *device;
    size_t size;
    intptr_t origin; /* where in those the buffer's address points */
} side_t;

static char *arenas[2];
static unsigned declined;

/* A type that the driver declines is split into blocks, as yaksa does it. */
static void move(type_t *type, intptr_t count, char *laid_out, char *packed, yaksa_op_t op,
                 bool unpack)
{
    if (supports(type, op)) {
        OK(unpack ? driver->iunpack(packed, laid_out, (uintptr_t)count, type, NULL, op, 0)
                  : driver->ipack(laid_out, packed, (uintptr_t)count, type, NULL, op, 0));
        return;
    }
    declined++;
    EXPECT(type->kind != YAKSI_TYPE_KIND__BUILTIN);
    for (intptr_t i = 0; i < count; i++) {
        for (intptr_t b = 0; b < count_blocks(type); b++) {
            block_t block = block_of(type, b);
            move(block.child, block.length, laid_out + i * type->extent + block.displacement,
                 packed, op, unpack);
            packed += (uintptr_t)block.length * block.child->size;
        }
    }
}

static side_t new_side(char *arena, intptr_t low, intptr_t high, int skew)
{
    intptr_t origin = MARGIN + skew - (low & -16);
    side_t side = {.device = arena, .size = (size_t)(origin + high + MARGIN), .origin = origin};
    EXPECT(side.size <= ARENA_SIZE);
    side.host = malloc(side.size);
    uint64_t noise = (uint64_t)random_between(1, 1 << 30);
    for (size_t i = 0; i < side.size; i++) {
        noise = noise * 6364136223846793005 + 1442695040888963407;
        side.host[i] = (char)(noise >> 56);
    }
    return side;
}

/* Thousands of trips to a stream's thread would take long on a busy machine. */
static void transfer(char *to, const char *from, size_t size)
{
#ifdef TENON_HAVE_HOST
    memcpy(to, from, size);
#else
    OK(tenon_device_copy_now(runtime, to, from, size, NULL));
#endif
}

/* A long double has six bytes of padding, which arithmetic need not keep. */
static void clear_padding(const trial_t *trial, side_t side, char *bytes, bool laid_out)
{
    if (trial->element != LEAF_LONG_DOUBLE && trial->element != LEAF_LONG_DOUBLE_COMPLEX)
        return;
    size_t size = trial->type->size * (size_t)trial->count;
    char *packed = laid_out ? malloc(size + 1) : bytes + side.origin;
    if (laid_out)
        reference_move(trial->type, trial->count, bytes + side.origin, packed, false);
    for (size_t at = 0; at < size; at += sizeof(long double))
        memset(packed + at + 10, 0, 6);
    if (laid_out) {
        reference_move(trial->type, trial->count, bytes + side.origin, packed, true);
        free(packed);
    }
}

static void expect_as_on_host(const trial_t *trial, side_t side, bool laid_out)
{
    char *seen = malloc(side.size);
    transfer(seen, side.device, side.size);
    clear_padding(trial, side, seen, laid_out);
    clear_padding(trial, side, side.host, laid_out);
    if (memcmp(seen, side.host, side.size) != 0) {
        size_t first_wrong_byte = 0;
        while (seen[first_wrong_byte] == side.host[first_wrong_byte])
            first_wrong_byte++;
        EXPECT_EQUAL(first_wrong_byte, side.size);
    }
    free(seen);
    free(side.host);
}

/* Integers over their whole range, with zeros among them. Other numbers never round. */
static void fill_with_numbers(leaf_t element, char *packed, size_t size)
{
    bool is_float = element == LEAF_FLOAT || element == LEAF_FLOAT_COMPLEX;
    bool is_double = element == LEAF_DOUBLE || element == LEAF_DOUBLE_COMPLEX;
    size_t part = element < LEAF_FLOAT ? leaf(element)->size : is_float ? 4 : is_double ? 8 : 16;
    for (size_t at = 0; at < size; at += part) {
        double number = (double)random_between(-400, 400) / 8 + 0.0625;
        int64_t bits = (int64_t)((uint64_t)random_between(0, 1L << 40) * 0x9e3779b97f4a7c15);
        if (element < LEAF_FLOAT)
            bits = random_between(0, 2) == 0 ? 0 : element == LEAF_BOOL ? 1 : bits;
        const void *value = element < LEAF_FLOAT ? (void *)&bits
                            : is_float           ? (void *)&(float){(float)number}
                            : is_double          ? (void *)&number
                                                 : (void *)&(long double){number};
        memcpy(packed + at, value, part);
    }
}

static void run_one_way(const trial_t *trial, bool unpack)
{
    type_t *type = trial->type;
    intptr_t low = 0, high = 0, count = trial->count;
    size_t size = type->size * (size_t)count;
    span_of(type, count, &low, &high);
    side_t laid_out = new_side(arenas[0], low, high, trial->laid_out_skew);
    side_t packed = new_side(arenas[1], 0, (intptr_t)size, trial->packed_skew);
    char *items = laid_out.host + laid_out.origin, *dense = packed.host + packed.origin;
    char *gathered = malloc(size + 1), *given = malloc(size + 1);

    if (trial->op != YAKSA_OP__REPLACE) {
        fill_with_numbers(trial->element, gathered, size);
        reference_move(type, count, items, gathered, true);
        fill_with_numbers(trial->element, dense, size);
    } else if (unpack) {
        /* Blocks that overlap are given the same bytes, since a GPU writes them in any order. */
        side_t other = new_side(NULL, low, high, 0);
        reference_move(type, count, other.host + other.origin, dense, false);
        free(other.host);
    }
    transfer(laid_out.device, laid_out.host, laid_out.size);
    transfer(packed.device, packed.host, packed.size);
    move(type, count, laid_out.device + laid_out.origin, packed.device + packed.origin, trial->op,
         unpack);
    OK(driver->synchronize(0));

    if (trial->op == YAKSA_OP__REPLACE) {
        reference_move(type, count, items, dense, unpack);
    } else {
        reference_move(type, count, items, gathered, false);
        memcpy(given, dense, size);
        reference_reduce(trial->element, trial->op, unpack ? gathered : given,
                         unpack ? given : gathered, size / leaf(trial->element)->size);
        if (unpack)
            reference_move(type, count, items, gathered, true);
        else
            memcpy(dense, given, size);
    }
    expect_as_on_host(trial, laid_out, true);
    expect_as_on_host(trial, packed, false);
    free(gathered);
    free(given);
}

static void copy_both_ways(type_t *type, intptr_t count, int laid_out_skew, int packed_skew)
{
    trial_t trial = {type, count, YAKSA_OP__REPLACE, 0, laid_out_skew, packed_skew};
    run_one_way(&trial, false);
    run_one_way(&trial, true);
}

static void check(const char *name, type_t *type)
{
    EXPECT(supports(type, YAKSA_OP__REPLACE));
    for (intptr_t count = 0; count <= 3; count += 1 + (count > 0)) {
        snprintf(test_context, sizeof test_context, "%s, %ld times", name, (long)count);
        copy_both_ways(type, count, 0, 0);
        copy_both_ways(type, count, 1, 0);
        copy_both_ways(type, count, 8, 4);
    }
}

static void fixed_cases(void)
{
    type_t *byte = leaf(LEAF_CHAR), *word = leaf(LEAF_INT32), *real = leaf(LEAF_DOUBLE);
    check("a stride of -1 byte", hvector(300, 1, -1, byte));
    check("a stride of -1 element", hvector(300, 1, -8, real));
    check("a stride of 0", hvector(5, 3, 0, real));
    check("a negative extent", resized(-48, contig(4, real)));
    check("an extent of -1", contig(9, resized(-1, byte)));
    check("blocks of a negative extent", hvector(4, 3, 100, resized(-12, word)));
    check("a count of 0", hvector(0, 3, 16, word));
    check("a length of 0", hvector(3, 0, 16, word));
    check("only empty blocks", hindexed(2, LIST(0, 0), LIST(8, 64), word));
    check("some empty blocks", hindexed(5, LIST(0, 2, 0, 3, 0), LIST(-800, 8, 4, 40, 900), word));
    check("overlapping strides", hvector(50, 4, 8, word));
    check("gaps and overlaps that cancel",
          hindexed(5, LIST(2, 2, 1, 3, 3), LIST(4, 8, 12, 20, 36), word));
    check("a contiguous struct",
          hvector(9, 1, 40, structure(2, LIST(1, 2), LIST(4, 12), (type_t *[]){real, word})));
    check("a 3-D subarray", subarray((box_t){3, {20, 30, 40}, {7, 9, 11}, {3, 2, 29}}, real));
    check("a 4-D subarray", subarray((box_t){4, {6, 7, 8, 9}, {3, 7, 2, 4}, {2, 0, 5, 4}}, word));
    for (int run = 1; run <= 260; run++)
        copy_both_ways(hvector(6, run, 272, byte), 1, 0, 0);
    for (int rows = 7; rows <= 25; rows++)
        copy_both_ways(hvector(rows, 2, 200, hvector(4, 3, 20, word)), 1, 0, 0);
    /* Too large for a cache; then long runs at nearly the same place in their pages. */
    copy_both_ways(hvector(4200, 257, 258, byte), 1, 0, 0);
    for (int skew = 0; skew < 16; skew += 5)
        copy_both_ways(hvector(3, 8192, 12288 + 8, byte), 1, skew, 0);

    type_t *deep = byte;
    for (int level = 0; level < 14; level++)
        deep = hvector(2, 1, deep->extent + 1 + level % 2, deep);
    check("14 levels", deep);
    free_types();
}

/* These reach the kernel that realigns, at each pair of alignments. */
static void long_runs(void)
{
    type_t *byte = leaf(LEAF_CHAR), *word = leaf(LEAF_INT32);
    for (int run = 31; run <= 49; run++)
        for (int skew = 0; skew < 16; skew++)
            copy_both_ways(hvector(17, run, run + 1 + run % 2, byte), 1, skew, skew * run % 16);
    check("long runs, backwards", hvector(40, 300, -333, byte));
    check("long runs that overlap", hvector(40, 300, 7, byte));
    check("runs longer than a tile", hvector(3, 20001, 20011, byte));
    check("long runs of words", subarray((box_t){3, {5, 6, 99}, {3, 4, 65}, {1, 1, 3}}, word));
    check("long runs in a list", blkhindx(4, 77, LIST(900, 3, 301, 150), byte));
    check("long runs in a ragged list",
          hindexed(3, LIST(2, 1, 3), LIST(1, 700, 350), resized(99, contig(64, byte))));

    intptr_t lengths[200], displacements[COUNT(lengths)];
    for (unsigned seed = 0; seed < 20; seed++) {
        seed_random(seed);
        for (size_t b = 0, next = 0; b < COUNT(lengths); b++) {
            lengths[b] = random_between(0, 9) ? random_between(0, 90) : random_between(0, 3000);
            displacements[b] = (intptr_t)next * (seed % 2 ? -1 : 1);
            next += seed % 2 ? 3001 : (size_t)(lengths[b] + random_between(0, 20));
        }
        snprintf(test_context, sizeof test_context, "Ragged, seed %u.", seed);
        type_t *ragged = hindexed(random_between(2, COUNT(lengths)), lengths, displacements, byte);
        copy_both_ways(ragged, 1 + seed % 3, (int)seed % 16, (int)seed * 7 % 16);
    }
    free_types();
}

static void a_hundred_thousand_blocks(void)
{
    static intptr_t lengths[100000], displacements[COUNT(lengths)];
    for (size_t b = 0, next = 0; b < COUNT(lengths); b++) {
        lengths[b] = b % 20000 == 7 ? 30000 : random_between(0, 5);
        displacements[b] = (intptr_t)next;
        next += (size_t)(lengths[b] + random_between(0, 2)) * 4;
    }
    type_t *word = leaf(LEAF_INT32);
    copy_both_ways(hindexed(COUNT(lengths), lengths, displacements, word), 1, 0, 0);
    copy_both_ways(blkhindx(COUNT(lengths), 2, displacements, word), 2, 0, 0);
    free_types();
}

static bool fits(const type_t *type, intptr_t count)
{
    intptr_t low = 0, high = 0;
    span_of(type, count, &low, &high);
    return high - low < 1 << 17 && type->size * (size_t)count < 1 << 16;
}

static int random_skew(void)
{
    return random_between(0, 3) ? 0 : (int)random_between(1, 15);
}

static void random_trees(void)
{
    unsigned whole = 0;
    for (unsigned seed = 0; seed < RANDOM_TREES; seed++) {
        snprintf(test_context, sizeof test_context, "Seed %u.", seed);
        seed_random(seed);
        type_t *type = random_type((int)random_between(1, 6), NULL);
        intptr_t count = random_between(1, 4);
        bool supported = supports(type, YAKSA_OP__REPLACE);
        whole += supported;
        int laid_out_skew = random_skew();
        if (fits(type, count) && (supported || type->size < 512))
            copy_both_ways(type, count, laid_out_skew, random_skew());
        free_types();
    }
    EXPECT(whole > RANDOM_TREES / 2 && declined > 0);
}

static bool overlaps(type_t *type, intptr_t count)
{
    intptr_t low = 0, high = 0;
    size_t size = type->size * (size_t)count, touched = 0;
    span_of(type, count, &low, &high);
    char *items = calloc((size_t)(high - low) + 1, 1), *ones = memset(malloc(size + 1), 1, size);
    reference_move(type, count, items - low, ones, true);
    for (intptr_t i = 0; i < high - low; i++)
        touched += (size_t)items[i];
    free(items);
    free(ones);
    return touched != size;
}

/* As bits, by yaksa's numbers for them. */
static unsigned reductions_of(leaf_t element)
{
    const unsigned sums = 1 << YAKSA_OP__SUM | 1 << YAKSA_OP__PROD;
    const unsigned ordered = sums | 1 << YAKSA_OP__MIN | 1 << YAKSA_OP__MAX;
    if (element == LEAF_BOOL)
        return 1 << YAKSA_OP__LAND | 1 << YAKSA_OP__LOR | 1 << YAKSA_OP__LXOR;
    if (element >= LEAF_INT8 && element <= LEAF_INT64)
        return (1 << YAKSA_OP__REPLACE) - 1;
    if (element == LEAF_FLOAT || element == LEAF_DOUBLE)
        return ordered;
    if (element == LEAF_FLOAT_COMPLEX || element == LEAF_DOUBLE_COMPLEX)
        return sums;
    if (element == LEAF_LONG_DOUBLE || element == LEAF_LONG_DOUBLE_COMPLEX)
        return !HAS_LONG_DOUBLE ? 0 : element == LEAF_LONG_DOUBLE ? ordered : sums;
    return 0;
}

static void reduce_random_trees(leaf_t element, yaksa_op_t op)
{
    for (unsigned seed = 0, done = 0; done < RANDOM_REDUCTIONS; seed++) {
        snprintf(test_context, sizeof test_context, "Leaf %d, op %d, seed %u.", element, (int)op,
                 seed);
        seed_random((uint64_t)element << 32 | op << 16 | seed);
        trial_t trial = {random_type((int)done % 4, leaf(element)), 3, op, element, 0, 0};
        trial.laid_out_skew = random_skew();
        trial.packed_skew = random_skew();
        if (trial.type->size && fits(trial.type, 3) && !overlaps(trial.type, 3)) {
            EXPECT(supports(trial.type, op));
            run_one_way(&trial, false);
            run_one_way(&trial, true);
            done++;
        }
        free_types();
    }
}

static void every_reduction_of_every_leaf(void)
{
    for (leaf_t element = LEAF_BOOL; element <= LEAF_FLOAT_INT; element++) {
        if ((element > LEAF_CHAR && element < LEAF_INT8) ||
            (element > LEAF_INT64 && element < LEAF_FLOAT))
            continue;
        for (yaksa_op_t op = 0; op < YAKSA_OP__REPLACE; op++) {
            bool expected = reductions_of(element) >> op & 1;
            EXPECT_EQUAL(supports(leaf(element), op), expected);
            if (expected)
                reduce_random_trees(element, op);
        }
    }
}

/* `--fixed` leaves out the thousands of random cases, which are too many for a sanitizer. */
int main(int argc, char **argv)
{
    start_driver();
    reference_start();
    for (size_t i = 0; i < COUNT(arenas); i++)
        EXPECT(arenas[i] = driver->gpu_malloc(ARENA_SIZE, 0));

    RUN(fixed_cases);
    RUN(long_runs);
    RUN(a_hundred_thousand_blocks);
    if (strcmp(argv[argc - 1], "--fixed") != 0) {
        RUN(random_trees);
        RUN(every_reduction_of_every_leaf);
    }

    for (size_t i = 0; i < COUNT(arenas); i++)
        driver->gpu_free(arenas[i]);
    reference_stop();
    stop_driver();
    return 0;
}

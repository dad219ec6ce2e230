/*
 * Runs one warp after another, the last first. The lanes that are furthest behind take the next
 * instruction together, so they meet again after a branch. Every access is checked and counted.
 */
#include "tests/stand_in/machine.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/stand_in/core.h"

#define LANES 32
#define COUNT(array) (sizeof(array) / sizeof *(array))
// NOLINTBEGIN(bugprone-macro-parentheses): `lane` is declared
#define EACH_LANE(lane, mask)                                                                      \
    for (uint32_t left_ = (mask), lane; left_ && (lane = __builtin_ctz(left_), 1);                 \
         left_ &= left_ - 1)
// NOLINTEND(bugprone-macro-parentheses)

typedef uint64_t lanes_t[LANES];

typedef struct {
    const launch_t *launch;
    lanes_t *registers;
    range_t reachable[4]; /* the latest that were asked for */
    unsigned next_range;
    int error;
    uint64_t loads, stores, look_ups;

    /* Time is counted in trips to memory. A register's value is there from `ready` on. */
    unsigned *ready;
    unsigned now, latest;
} machine_t;

static void fault(machine_t *m, int error, const char *what, uint64_t address)
{
    if (!m->error)
        fprintf(stderr, "stand-in: %s: %s (%#llx)\n", m->launch->program->name, what,
                (unsigned long long)address);
    m->error = error;
}

/* Registers hold stray high bits, so an operand is cut to the instruction's type as it is read. */
static inline uint64_t typed(const instruction_t *in, uint64_t value)
{
    unsigned spare = 64 - in->bits;
    return in->kind == 's' ? (uint64_t)((int64_t)(value << spare) >> spare)
                           : value << spare >> spare;
}

static inline bool is_less(const instruction_t *in, uint64_t a, uint64_t b)
{
    return in->kind == 's' ? (int64_t)a < (int64_t)b : a < b;
}

static inline uint64_t low_bits(uint64_t count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

static inline uint64_t shift_right(const instruction_t *in, uint64_t a, uint32_t count)
{
    if (in->kind == 's')
        return (uint64_t)((int64_t)a >> (count < 64 ? count : 63));
    return count < 64 ? a >> count : 0;
}

static uint64_t multiply_high(const instruction_t *in, uint64_t a, uint64_t b)
{
    return in->kind == 's' ? (uint64_t)((__int128)(int64_t)a * (int64_t)b >> in->bits)
                           : (uint64_t)((unsigned __int128)a * b >> in->bits);
}

static uint64_t divide(const instruction_t *in, uint64_t a, uint64_t b)
{
    return b == 0 ? UINT64_MAX : in->kind == 's' ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
}

static uint64_t extract(const instruction_t *in, uint64_t a, uint8_t at, uint8_t length)
{
    const instruction_t field = {.kind = in->kind, .bits = length < 64 ? length : 64};
    return length ? typed(&field, shift_right(in, a, at)) : 0;
}

static uint64_t insert(uint64_t field, uint64_t into, uint8_t at, uint8_t length)
{
    return at >= 64 ? into : (into & ~(low_bits(length) << at)) | (field & low_bits(length)) << at;
}

static uint64_t permute(uint64_t bytes, uint64_t selectors)
{
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint64_t byte = bytes >> (selectors & 7) * 8 & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << i * 8;
    }
    return result;
}

static void compute_integers(machine_t *m, const instruction_t *in, uint32_t mask)
{
    uint64_t *output = m->registers[in->outputs[0]];
    const uint64_t *x = m->registers[in->inputs[0]], *y = m->registers[in->inputs[1]];
    const uint64_t *z = m->registers[in->inputs[2]], *w = m->registers[in->inputs[3]];
    const instruction_t type = *in; /* which no store can change */
#define A typed(&type, x[lane])
#define B typed(&type, y[lane])
#define CASE(opcode, value)                                                                        \
    case opcode:                                                                                   \
        EACH_LANE(lane, mask)                                                                      \
        output[lane] = (value);                                                                    \
        break
    switch (in->opcode) {
        CASE(MOV, x[lane]);
        CASE(CVT, A);
        CASE(SELP, z[lane] & 1 ? x[lane] : y[lane]);
        CASE(ADD, x[lane] + y[lane]);
        CASE(SUB, x[lane] - y[lane]);
        CASE(NEG, -x[lane]);
        CASE(MUL, (A) * (B));
        CASE(MUL_HI, multiply_high(in, A, B));
        CASE(MAD, (A) * (B) + z[lane]);
        CASE(DIV, divide(in, A, B));
        CASE(REM, A - divide(in, A, B) * B);
        CASE(MIN, is_less(&type, A, B) ? A : B);
        CASE(MAX, is_less(&type, A, B) ? B : A);
        CASE(AND, x[lane] & y[lane]);
        CASE(OR, x[lane] | y[lane]);
        CASE(XOR, x[lane] ^ y[lane]);
        CASE(NOT, ~x[lane]);
        CASE(SHL, (uint32_t)y[lane] < 64 ? x[lane] << (uint32_t)y[lane] : 0);
        CASE(SHR, shift_right(&type, A, (uint32_t)y[lane]));
        CASE(SHF_L, (B << 32 | A) << (z[lane] & 31) >> 32);
        CASE(SHF_R, (B << 32 | A) >> (z[lane] & 31));
        CASE(BFE, extract(in, A, (uint8_t)y[lane], (uint8_t)z[lane]));
        CASE(BFI, insert(A, B, (uint8_t)z[lane], (uint8_t)w[lane]));
        CASE(PRMT, permute(B << 32 | A, z[lane]));
        CASE(SETP_EQ, A == B);
        CASE(SETP_NE, A != B);
        CASE(SETP_LT, is_less(&type, A, B));
        CASE(SETP_LE, !is_less(&type, B, A));
        CASE(SETP_GT, is_less(&type, B, A));
        CASE(SETP_GE, !is_less(&type, A, B));
    default:
        fault(m, LAUNCH_FAILED, "no such instruction for integers", in->opcode);
    }
}

typedef union {
    uint64_t bits;
    float single;
    double real;
} number_t;

/* A double is wide enough that a float's sum or product rounds the same through it. */
static void compute_reals(machine_t *m, const instruction_t *in, uint32_t mask)
{
    EACH_LANE(lane, mask)
    {
        number_t x = {m->registers[in->inputs[0]][lane]}, y = {m->registers[in->inputs[1]][lane]};
        double a = in->bits == 32 ? x.single : x.real, b = in->bits == 32 ? y.single : y.real;
        double real = in->opcode == ADD ? a + b : in->opcode == SUB ? a - b : a * b;
        number_t result = {0};
        if (in->opcode == SETP_LT || in->opcode == SETP_GT)
            result.bits = in->opcode == SETP_LT ? a < b : a > b;
        else if (in->opcode != ADD && in->opcode != SUB && in->opcode != MUL)
            fault(m, LAUNCH_FAILED, "no such instruction for reals", in->opcode);
        else if (in->bits == 32)
            result.single = (float)real;
        else
            result.real = real;
        m->registers[in->outputs[0]][lane] = result.bits;
    }
}

static unsigned count_registers(const uint16_t vector[4])
{
    return vector[2] ? 4 : vector[1] ? 2 : 1;
}

/* A `mov` between a register and the vector of its parts. */
static void regroup(machine_t *m, const instruction_t *in, uint32_t mask)
{
    const unsigned parts = count_registers(in->opcode == PACK ? in->inputs : in->outputs);
    const uint8_t bits = (uint8_t)(in->bits / parts);
    EACH_LANE(lane, mask)
    {
        uint64_t whole = m->registers[in->inputs[0]][lane];
        for (unsigned i = 0; i < parts; i++) {
            if (in->opcode == PACK)
                whole = insert(m->registers[in->inputs[i]][lane], whole, (uint8_t)(i * bits), bits);
            else
                m->registers[in->outputs[i]][lane] = whole >> i * bits;
        }
        if (in->opcode == PACK)
            m->registers[in->outputs[0]][lane] = whole;
    }
}

static inline bool holds(range_t range, uint64_t address, size_t size)
{
    return address >= range.start && address < range.end && size <= range.end - address;
}

static bool is_reachable(machine_t *m, uint64_t address, size_t size)
{
    for (size_t i = 0; i < COUNT(m->reachable); i++)
        if (holds(m->reachable[i], address, size))
            return true;
    range_t range = reachable_range(m->launch->device, (void *)address);
    m->reachable[m->next_range++ % COUNT(m->reachable)] = range;
    return holds(range, address, size);
}

static range_t range_of(const void *start, size_t size)
{
    return (range_t){(uintptr_t)start, (uintptr_t)start + size};
}

static void access_memory(machine_t *m, const instruction_t *in, uint32_t mask)
{
    const bool stores = in->opcode == ST;
    const uint16_t *vector = stores ? in->inputs + 1 : in->outputs;
    const size_t parts = count_registers(vector), width = in->bits / 8, size = parts * width;
    const range_t parameter = range_of(m->launch->parameter, m->launch->program->parameter_size);
    const range_t data = range_of(stand_in_counts()->data, stand_in_counts()->data_size);
    EACH_LANE(lane, mask)
    {
        uint64_t address = m->registers[in->inputs[0]][lane] + (uint64_t)in->number;
        if (address & (size - 1))
            fault(m, MISALIGNED_ADDRESS, "a misaligned access", address);
        else if (in->opcode == LD_PARAM ? !holds(parameter, address, size)
                                        : !is_reachable(m, address, size))
            fault(m, ILLEGAL_ADDRESS, "an access to memory that it cannot reach", address);
        if (m->error)
            return;

        if (in->opcode != LD_PARAM)
            ++*(stores ? &m->stores : holds(data, address, 1) ? &m->loads : &m->look_ups);
        for (size_t i = 0; i < parts; i++, address += width) {
            uint64_t *value = &m->registers[vector[i]][lane];
            if (stores)
                memcpy((void *)address, value, width);
            else
                *value = typed(in, width == 8   ? *(volatile uint64_t *)address
                                   : width == 4 ? *(volatile uint32_t *)address
                                   : width == 2 ? *(volatile uint16_t *)address
                                                : *(volatile uint8_t *)address);
        }
    }
}

static void shuffle_down(machine_t *m, const instruction_t *in, uint32_t mask)
{
    lanes_t given;
    memcpy(given, m->registers[in->inputs[0]], sizeof given);
    EACH_LANE(lane, mask)
    {
        uint32_t source = lane + (uint32_t)m->registers[in->inputs[1]][lane];
        bool exists = source <= (m->registers[in->inputs[2]][lane] & (LANES - 1));
        if ((uint32_t)m->registers[in->inputs[3]][lane] != mask)
            fault(m, LAUNCH_FAILED, "a shuffle without all of its lanes", mask);
        m->registers[in->outputs[0]][lane] = given[exists ? source : lane];
        if (in->outputs[1])
            m->registers[in->outputs[1]][lane] = exists;
    }
}

/* Arithmetic takes no time and may be put off, but nothing passes a store or a branch. */
static void keep_time(machine_t *m, const instruction_t *in)
{
    unsigned time = m->ready[in->guard] > m->now ? m->ready[in->guard] : m->now;
    for (size_t i = 0; i < COUNT(in->inputs); i++)
        time = m->ready[in->inputs[i]] > time ? m->ready[in->inputs[i]] : time;
    time += in->opcode == LD;
    for (size_t i = 0; i < COUNT(in->outputs) && in->outputs[i]; i++)
        m->ready[in->outputs[i]] = time;
    if (in->opcode == BRA || in->opcode == ST)
        m->now = time;
    m->latest = time > m->latest ? time : m->latest;
}

static void execute(machine_t *m, const instruction_t *in, uint32_t mask)
{
    switch (in->opcode) {
    case LD:
    case LD_PARAM:
    case ST:
        access_memory(m, in, mask);
        break;
    case PACK:
    case UNPACK:
        regroup(m, in, mask);
        break;
    case SHFL_DOWN:
        shuffle_down(m, in, mask);
        break;
    case MEMBAR:
        __sync_synchronize();
        break;
    case NANOSLEEP:
        usleep(50);
        break;
    default:
        (in->kind == 'f' ? compute_reals : compute_integers)(m, in, mask);
    }
}

static uint32_t guarded(const machine_t *m, const instruction_t *in, uint32_t mask)
{
    if (in->guard)
        EACH_LANE(lane, mask)
    mask &= ~((uint32_t)((m->registers[in->guard][lane] & 1) == in->negated) << lane);
    return mask;
}

/* Runs `mask` from `at` until it branches or comes to `meeting`, and notes where each lane is. */
static uint32_t run_together(machine_t *m, uint32_t mask, int at, int meeting, int places[LANES])
{
    for (; at != meeting && !m->error; at++) {
        const instruction_t *in = &m->launch->program->code[at];
        const uint32_t active = guarded(m, in, mask);
        keep_time(m, in);
        if (in->opcode != BRA && in->opcode != RET) {
            execute(m, in, active);
        } else if (active) {
            EACH_LANE(lane, mask)
            places[lane] = active >> lane & 1 ? in->number : at + 1;
            return in->opcode == RET ? active : 0;
        }
    }
    EACH_LANE(lane, mask)
    places[lane] = at;
    return 0;
}

static void run_warp(machine_t *m, uint32_t alive)
{
    int places[LANES] = {0};
    uint32_t shuffling = 0; /* lanes that wait at a shuffle for the others */
    while (alive && !m->error) {
        int first = INT32_MAX, second = INT32_MAX;
        uint32_t mask = 0;
        EACH_LANE(lane, alive & ~shuffling)
        first = places[lane] < first ? places[lane] : first;
        EACH_LANE(lane, alive)
        {
            if (places[lane] == first)
                mask |= 1U << lane;
            else if (places[lane] > first && places[lane] < second)
                second = places[lane];
        }
        if (!mask) {
            fault(m, LAUNCH_FAILED, "lanes wait at different shuffles", shuffling);
            return;
        }
        /* The compiler may have put the other lanes' code anywhere, so they get to run first. */
        const instruction_t *code = m->launch->program->code;
        if (mask != alive && code[first].opcode == SHFL_DOWN) {
            shuffling |= mask;
            continue;
        }
        shuffling &= ~mask;
        int stop = mask == alive ? second : first + 1;
        while (stop < second && code[stop].opcode != SHFL_DOWN && code[stop - 1].opcode != BRA &&
               code[stop - 1].opcode != RET)
            stop++;
        alive &= ~run_together(m, mask, first, stop, places);
    }
}

static void set_register(machine_t *m, unsigned number, uint64_t value, unsigned step)
{
    for (unsigned lane = 0; lane < LANES; lane++)
        m->registers[number][lane] = value + (uint64_t)lane * step;
}

static void run_blocks(machine_t *m)
{
    const launch_t *launch = m->launch;
    stand_in_counts_t *counts = stand_in_counts();
    for (unsigned block = launch->blocks; block-- > 0 && !m->error;) {
        set_register(m, CTAID, block, 0);
        for (unsigned warp = (launch->threads + LANES - 1) / LANES; warp-- > 0;) {
            const unsigned start = m->now = m->latest;
            set_register(m, TID, (uint64_t)warp * LANES, 1);
            run_warp(m, (uint32_t)low_bits(launch->threads - warp * LANES));
            if (m->latest - start > counts->round_trips)
                counts->round_trips = m->latest - start;
        }
    }
    counts->loads += m->loads;
    counts->stores += m->stores;
    counts->look_ups += m->look_ups;
}

int run_kernel(const launch_t *launch)
{
    const program_t *program = launch->program;
    const size_t registers = program->registers + program->constant_count;
    machine_t m = {.launch = launch,
                   .registers = malloc(registers * sizeof(lanes_t)),
                   .ready = calloc(registers, sizeof *m.ready)};
    if (!m.registers || !m.ready)
        crash("out of memory");
    set_register(&m, NO_REGISTER, 0, 0);
    set_register(&m, PARAMETER, (uintptr_t)launch->parameter, 0);
    set_register(&m, NTID, launch->threads, 0);
    set_register(&m, NCTAID, launch->blocks, 0);
    for (unsigned i = 0; i < program->constant_count; i++)
        set_register(&m, program->registers + i, program->constants[i], 0);
    run_blocks(&m);
    free(m.registers);
    free(m.ready);
    return m.error;
}

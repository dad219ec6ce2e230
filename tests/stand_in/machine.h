/* Runs PTX, which assemble.lua has turned into the tables below. */
#ifndef TENON_TESTS_STAND_IN_MACHINE_H
#define TENON_TESTS_STAND_IN_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* PTX's names, in capitals, each joined to the modifier that changes its meaning. */
// clang-format off
typedef enum {
    MOV, PACK, UNPACK, CVT, SELP,
    ADD, SUB, NEG, MUL, MUL_HI, MAD, DIV, REM, MIN, MAX,
    AND, OR, XOR, NOT, SHL, SHR, SHF_L, SHF_R, BFE, BFI, PRMT,
    SETP_EQ, SETP_NE, SETP_LT, SETP_LE, SETP_GT, SETP_GE,
    LD, LD_PARAM, ST, SHFL_DOWN, BRA, RET, MEMBAR, NANOSLEEP,
} opcode_t;
// clang-format on

/* Every operand is a register. These come first, then a program's own, then its constants. */
enum {
    NO_REGISTER, /* always 0 */
    PARAMETER,
    TID,
    NTID,
    CTAID,
    NCTAID,
};

typedef struct {
    uint8_t opcode;
    char kind; /* 'u', 's' or 'f' */
    uint8_t bits;
    bool negated;
    uint16_t guard;
    uint16_t outputs[4];
    uint16_t inputs[5]; /* an address is the first */
    int32_t number;     /* an address's offset, or a branch's target */
} instruction_t;

typedef struct {
    const char *name;
    size_t parameter_size;
    unsigned most_threads;
    unsigned registers; /* without the constants */
    unsigned constant_count;
    const uint64_t *constants;
    const instruction_t *code;
} program_t;

/* Ended by a NULL name. Without a CUDA compiler, there are none. */
extern const program_t *const programs;

typedef struct {
    const program_t *program;
    unsigned blocks;
    unsigned threads;
    int device;
    const void *parameter;
} launch_t;

/* Gives 0, or the error that a GPU would report. */
int run_kernel(const launch_t *launch);

#endif

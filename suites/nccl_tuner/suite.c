/* NCCL, as its tuner sees it. */
#include <math.h>
#include <string.h>

#include "nccl_tuner_callers.h"
#include "suites/nccl_net/nccl.h"

enum {
    COLUMNS = NCCL_NUM_PROTOCOLS,
    CELLS = NCCL_NUM_ALGORITHMS * COLUMNS,
    MOST_CHANNELS = 256, /* RCCL's; NCCL has 64 */
    CHUNK_BYTES = 1 << 19,
};

/* A collective, and what the host could run it with. */
typedef struct {
    ncclFunc_t func;
    size_t bytes;
    int algorithms;  /* the rows of the cost table */
    unsigned usable; /* a bit for each row */
} question_t;

typedef struct {
    float costs[CELLS];
    int algorithm, protocol, channels;
} answer_t;

static const unsigned EVERY_ROW = (1U << NCCL_NUM_ALGORITHMS) - 1;
static const unsigned PLAIN_ROWS = 1U << NCCL_ALGO_TREE | 1U << NCCL_ALGO_RING;

/* Communicators */

static int64_t init(void **context, int ranks, int nodes, check_value_t constants)
{
    check_value_t domains = STRUCT(init, nvlDomainInfo);
    check_set(domains, "nNvlDomains", nodes);
    check_set(domains, "minRanksPerNvlDomain", ranks / nodes);
    check_set(domains, "maxRanksPerNvlDomain", ranks / nodes);
    for (size_t i = 0; constants.data && i < constants.type->size / sizeof(double); i++)
        ((double *)constants.data)[i] = 10;
    return CALL(init, .ctx = LEND(*context), .commId = ranks, .nRanks = ranks, .nNodes = nodes,
                .logFunction = nccl_log, .nvlDomainInfo = domains.data,
                .constants = constants.data);
}

static void *open_or_skip(int ranks, int nodes, check_value_t constants)
{
    void *context = NULL;
    int64_t result = init(&context, ranks, nodes, constants);
    if (result != ncclSuccess)
        check_skip("init returned %s, and NCCL would fail to make the communicator",
                   check_result_name(result));
    return context;
}

static void *open_communicator(void)
{
    return open_or_skip(16, 2, STRUCT(init, constants));
}

static int64_t start(void)
{
    return HAS(init) ? init(&(void *){NULL}, 16, 2, STRUCT(init, constants)) : ncclSuccess;
}

/* Questions */

static bool is_usable(question_t question, int algorithm)
{
    return question.usable >> algorithm & 1;
}

static answer_t ask(void *context, question_t question)
{
    answer_t answer = {.algorithm = NCCL_ALGO_UNDEF, .protocol = NCCL_PROTO_UNDEF};
    for (int i = 0; i < CELLS; i++)
        answer.costs[i] = is_usable(question, i / COLUMNS) ? (float)(100 + i) : -1;
    size_t size = sizeof(float) * question.algorithms * COLUMNS;
    void *table = memcpy(check_buffer(size, "the cost table"), answer.costs, size);
    CALL_OK(getCollInfo, .context = context, .collType = question.func, .nBytes = question.bytes,
            .collNetSupport = is_usable(question, NCCL_ALGO_COLLNET_CHAIN),
            .nvlsSupport = is_usable(question, NCCL_ALGO_NVLS), .numPipeOps = 1,
            .collCostTable = table, .numAlgo = question.algorithms, .numProto = COLUMNS,
            .algorithm = LEND(answer.algorithm), .protocol = LEND(answer.protocol),
            .nChannels = LEND(answer.channels));
    memcpy(answer.costs, table, size);
    check_release(table);
    return answer;
}

typedef void judge_t(void *context, question_t question, const answer_t *answer);

/* Asks about every collective, with sizes from 1 byte to 4 GiB. */
static void survey(void *context, int algorithms, unsigned usable, judge_t *judge)
{
    for (ncclFunc_t func = ncclFuncBroadcast; func <= ncclFuncAllReduce; func++) {
        for (int shift = 0; shift <= 32; shift += 2) {
            question_t question = {func, (size_t)1 << shift, algorithms, usable};
            answer_t answer = ask(context, question);
            if (judge)
                judge(context, question, &answer);
        }
    }
}

static void judge_range(void *context, question_t question, const answer_t *answer)
{
    (void)context, (void)question;
    CHECK(answer->channels >= 0 && answer->channels <= MOST_CHANNELS, "asked for %d channels",
          answer->channels);
    bool abstains = answer->algorithm == NCCL_ALGO_UNDEF && answer->protocol == NCCL_PROTO_UNDEF;
    CHECK(abstains || (answer->algorithm >= 0 && answer->algorithm < NCCL_ALGO_PAT &&
                       answer->protocol >= 0 && answer->protocol < COLUMNS),
          "chose algorithm %d with protocol %d", answer->algorithm, answer->protocol);
    for (int i = 0; i < CELLS; i++)
        CHECK(!isnan(answer->costs[i]), "the cost of algorithm %d is not a number", i / COLUMNS);
}

static void rule_answers(void)
{
    static const int shapes[][2] = {{2, 1}, {8, 1}, {16, 2}, {4096, 512}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        void *context = open_or_skip(shapes[i][0], shapes[i][1], STRUCT(init, constants));
        survey(context, NCCL_NUM_ALGORITHMS, EVERY_ROW, judge_range);
        CALL_OK(finalize, .context = context);
    }
}

static void judge_choice(void *context, question_t question, const answer_t *answer)
{
    judge_range(context, question, answer);
    CHECK(answer->algorithm < 0 || is_usable(question, answer->algorithm),
          "chose algorithm %d, which the host cannot run", answer->algorithm);
    for (int i = 0; i < CELLS; i++)
        CHECK(is_usable(question, i / COLUMNS) || answer->costs[i] < 0,
              "gave a cost to algorithm %d, which the host cannot run", i / COLUMNS);
}

static void rule_usable_choice(void)
{
    survey(open_communicator(), NCCL_NUM_ALGORITHMS, PLAIN_ROWS, judge_choice);
}

static void rule_nothing_usable(void)
{
    survey(open_communicator(), NCCL_NUM_ALGORITHMS, 0, NULL);
}

static void rule_six_algorithms(void)
{
    survey(open_communicator(), NCCL_ALGO_PAT, EVERY_ROW, NULL);
}

static void judge_vetoes(void *context, question_t question, const answer_t *answer)
{
    (void)context, (void)question;
    for (int i = 0; i < CELLS; i++)
        CHECK(answer->costs[i] >= 0,
              "vetoed algorithm %d with %g, which from NCCL 2.31 wins as the lowest cost",
              i / COLUMNS, answer->costs[i]);
}

static void rule_veto(void)
{
    survey(open_communicator(), NCCL_NUM_ALGORITHMS, EVERY_ROW, judge_vetoes);
}

static bool are_alike(const answer_t *a, const answer_t *b)
{
    bool alike =
        a->algorithm == b->algorithm && a->protocol == b->protocol && a->channels == b->channels;
    for (int i = 0; i < CELLS; i++)
        alike &= a->costs[i] == b->costs[i];
    return alike;
}

static void judge_agreement(void *context, question_t question, const answer_t *answer)
{
    (void)context;
    answer_t answers[2];
    check_gather(answer, answers, sizeof *answer);
    CHECK(are_alike(&answers[0], &answers[1]),
          "two ranks answered differently for %zu bytes, which hangs a job", question.bytes);
}

static void rule_ranks_agree(void)
{
    survey(open_communicator(), NCCL_NUM_ALGORITHMS, EVERY_ROW, judge_agreement);
}

static void rule_two_communicators(void)
{
    void *first = open_communicator(), *second = open_or_skip(8, 1, STRUCT(init, constants));
    survey(first, NCCL_NUM_ALGORITHMS, EVERY_ROW, judge_range);
    CALL_OK(finalize, .context = first);
    survey(second, NCCL_NUM_ALGORITHMS, EVERY_ROW, judge_range);
    CALL_OK(finalize, .context = second);
}

static void rule_constants(void)
{
    check_value_t constants = STRUCT(init, constants);
    open_or_skip(16, 2, constants);
    for (uint32_t i = 0; i < constants.type->item_count; i++) {
        const char *name = constants.type->items[i].name;
        check_value_t field = check_field(constants, name);
        for (const double *it = (double *)field.data; it < (double *)field.data + field.count; it++)
            CHECK(isfinite(*it) && *it >= 0, "set an element of %s to %g", name, *it);
    }
}

static void judge_chunk(void *context, question_t question, const answer_t *answer)
{
    (void)answer;
    size_t chunk = CHUNK_BYTES;
    CALL_OK(getChunkSize, .context = context, .collType = question.func, .nBytes = question.bytes,
            .algo = NCCL_ALGO_RING, .proto = NCCL_PROTO_SIMPLE, .nChannels = 2,
            .chunkSize = LEND(chunk));
    CHECK(chunk >= 512, "gave %zu bytes, which NCCL rounds down to none", chunk);
}

static void rule_chunk_size(void)
{
    void *context = open_communicator();
    if (!HAS(getChunkSize))
        check_skip("getChunkSize is empty");
    survey(context, NCCL_NUM_ALGORITHMS, EVERY_ROW, judge_chunk);
}

static const check_rule_t rules[] = {
    {"answers", "getCollInfo succeeds for every collective and size, with values in range.",
     .run = rule_answers, .essential = true, .typical = true},
    {"usable-choice", "The tuner never chooses what the host says that it cannot run.",
     .run = rule_usable_choice},
    {"nothing-usable", "getCollInfo succeeds when every cost is -1.", .run = rule_nothing_usable,
     .since = 3},
    {"six-algorithms", "getCollInfo stays inside a table with no row for PAT, as NCCL 2.22 passes.",
     .run = rule_six_algorithms, .since = 3, .until = 3},
    {"veto", "A veto is a large cost, and not -1.", .run = rule_veto, .since = 3, .advisory = true},
    {"ranks-agree", "Two processes give the same answers.", .run = rule_ranks_agree, .ranks = 2},
    {"two-communicators", "A communicator is still tuned after another has been finalized.",
     .run = rule_two_communicators, .typical = true},
    {"constants", "init leaves every constant finite and not negative.", .run = rule_constants,
     .since = 5},
    {"chunk-size", "getChunkSize succeeds, and gives at least 512 bytes.", .run = rule_chunk_size,
     .since = 6},
};

const check_suite_t tenon_suite = {CHECK_RULES(rules), .read_settings = nccl_read_settings,
                                   .start = start};

#include "backends/ranks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/launcher.h"
#include "backends/log.h"

/* What the only rank of a job has put. */
typedef struct kept_value {
    struct kept_value *next;
    size_t size;
    char bytes[]; /* the value, then its key */
} kept_value_t;

static struct {
    const launcher_t *launcher; /* NULL in a job that no launcher started */
    uint32_t self;
    uint32_t count;
    kept_value_t *kept;
} job = {.count = 1};

/* The variable by which a launcher, with or without PMIx, says that it started several ranks. */
static const char *sign_of_other_ranks(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value && strtol(value, NULL, 10) > 1)
            return names[i];
    }
    return NULL;
}

bool ranks_join(void)
{
    if (getenv("PMIX_NAMESPACE")) {
#ifdef TENON_HAVE_PMIX
        job.launcher = launcher_join(&job.self, &job.count);
#else
        TENON_WARN("a launcher started this process, but Tenon was built without PMIx: "
                   "configure it with -Dpmix=enabled");
#endif
        return job.launcher != NULL;
    }
    const char *sign = sign_of_other_ranks();
    if (sign)
        TENON_WARN("%s is %s, but the launcher offers no PMIx: start the job with Open MPI's "
                   "mpirun, or with srun --mpi=pmix",
                   sign, getenv(sign));
    return !sign;
}

void ranks_leave(void)
{
    if (job.launcher)
        job.launcher->leave();
    job.launcher = NULL;
    while (job.kept) {
        kept_value_t *next = job.kept->next;
        free(job.kept);
        job.kept = next;
    }
}

uint32_t ranks_self(void)
{
    return job.self;
}

uint32_t ranks_count(void)
{
    return job.count;
}

static int compare_ranks(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

uint32_t *ranks_on_this_machine(uint32_t *count)
{
    uint32_t *ranks = calloc(job.count, sizeof *ranks);
    if (!ranks) {
        TENON_WARN("no memory for a list of %u ranks", job.count);
        return NULL;
    }
    *count = job.launcher ? job.launcher->local_ranks(ranks, job.count) : 1;
    if (*count == 0) {
        free(ranks);
        return NULL;
    }
    qsort(ranks, *count, sizeof *ranks, compare_ranks);
    return ranks;
}

bool ranks_put(const char *key, const void *value, size_t size)
{
    if (job.launcher)
        return job.launcher->put(key, value, size);

    size_t key_size = strlen(key) + 1;
    kept_value_t *kept = malloc(sizeof *kept + size + key_size);
    if (!kept) {
        TENON_WARN("no memory to keep '%s'", key);
        return false;
    }
    kept->next = job.kept;
    kept->size = size;
    memcpy(kept->bytes, value, size);
    memcpy(kept->bytes + size, key, key_size);
    job.kept = kept;
    return true;
}

bool ranks_fence(void)
{
    return !job.launcher || job.launcher->fence();
}

bool ranks_get(uint32_t rank, const char *key, void *value, size_t size)
{
    if (rank >= job.count) {
        TENON_WARN("there is no rank %u in a job of %u", rank, job.count);
        return false;
    }
    if (job.launcher)
        return job.launcher->get(rank, key, value, size);

    for (const kept_value_t *kept = job.kept; kept; kept = kept->next) {
        if (kept->size == size && strcmp(kept->bytes + size, key) == 0) {
            memcpy(value, kept->bytes, size);
            return true;
        }
    }
    TENON_WARN("rank 0 has put no '%s' of %zu bytes", key, size);
    return false;
}

void ranks_abort(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    TENON_WARN("rank %u ends the job: %s", job.self, message);
    if (job.launcher)
        job.launcher->abort(message);
    _exit(EXIT_FAILURE); /* exit handlers would wait for the other ranks */
}

#include "identity.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture.h"

#define START_TIME_FIELD 22 /* of /proc/self/stat */

static int number_from(const char *variable)
{
    const char *text = secure_getenv(variable);
    if (!text)
        return TENON_NO_RANK;
    char *end;
    long number = strtol(text, &end, 10);
    return end != text && !*end && number >= 0 && number <= INT_MAX ? (int)number : TENON_NO_RANK;
}

int tenon_launcher_rank(int *rank_count)
{
    /* Innermost first: torchrun and mpirun often run inside a Slurm job. */
    static const char *const variables[][2] = {
        {"TENON_RANK", "TENON_SIZE"},
        {"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"PMIX_RANK", "SLURM_NTASKS"},
        {"SLURM_PROCID", "SLURM_NTASKS"},
    };
    *rank_count = TENON_NO_RANK;
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        int rank = number_from(variables[i][0]);
        if (rank != TENON_NO_RANK) {
            *rank_count = number_from(variables[i][1]);
            return rank;
        }
    }
    return TENON_NO_RANK;
}

static uint64_t mix(uint64_t digest, const char *text)
{
    return text ? tenon_hash_word(digest) + tenon_digest(text, strlen(text)) : digest;
}

static const char *first_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    const char *found = fgets(line, size, file);
    fclose(file);
    return found;
}

static uint64_t namespace_number(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The program's name is the second field, and may hold anything up to its last parenthesis. */
static uint64_t start_time(void)
{
    char line[1024];
    const char *at = first_line("/proc/self/stat", line, sizeof line) ? strrchr(line, ')') : NULL;
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

void tenon_identify(tenon_header_t *header)
{
    static const char *const launch_variables[] = {
        "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "SLURM_JOB_ID",
        "SLURM_STEP_ID",       "SLURM_RESTART_COUNT",        "PMIX_NAMESPACE",
    };
    for (size_t i = 0; i < sizeof launch_variables / sizeof *launch_variables; i++)
        header->launch = mix(header->launch, secure_getenv(launch_variables[i]));

    char line[64];
    uint64_t boot = mix(0, first_line("/proc/sys/kernel/random/boot_id", line, sizeof line));
    uint64_t process[] = {boot, namespace_number("/proc/self/ns/pid"), start_time()};
    header->process = tenon_digest(process, sizeof process);
    header->machine = boot ? boot + namespace_number("/proc/self/ns/time") : 0;
}

/* Runs real NCCL with no GPU, with a process for each rank. docs/real-nccl.md is its manual. */
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/nvidia/rig/rank.h"

enum {
    STATUS_USAGE = 2,
    STATUS_HUNG = 124,
    GRACE_SECONDS = 5, /* for the others to report what they see, once a rank has failed */
};

static const char usage[] =
    "usage: nccl-rig [--net PLUGIN] [--ranks N] [--nccl RELEASE|FILE] [--timeout SECONDS] STEP...\n"
    "For example: nccl-rig --net ./libnccl-net-mine.so --ranks 4 'all-reduce 1M' 'all-to-all "
    "64K'\n";

typedef struct {
    const char *net;
    const char *nccl;
    int ranks;
    unsigned timeout;
} options_t;

static options_t parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"net", required_argument, NULL, 'p'},  {"ranks", required_argument, NULL, 'n'},
        {"nccl", required_argument, NULL, 'l'}, {"timeout", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},       {0},
    };
    options_t options = {.nccl = "2.32.3", .ranks = 2, .timeout = 60};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'p') {
            options.net = optarg;
        } else if (option == 'l') {
            options.nccl = optarg;
        } else if (option == 'n') {
            options.ranks = (int)parse_number("--ranks", optarg, 1, MOST_RANKS);
        } else if (option == 't') {
            options.timeout = (unsigned)parse_number("--timeout", optarg, 1, INT_MAX);
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : STATUS_USAGE);
        }
    }
    if (optind == argc) {
        fputs(usage, stderr);
        exit(STATUS_USAGE);
    }
    return options;
}

static job_t *plan_job(int ranks, char **texts, int count)
{
    job_t *job = mmap(NULL, sizeof *job + (size_t)(count + 1) * sizeof *job->script,
                      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (job == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    job->ranks = ranks;
    if (step_parse(texts[0], ranks).action != DO_CREATE)
        job->script[job->steps++].step = step_parse("create world", ranks);
    for (int i = 0; i < count; i++)
        job->script[job->steps++].step = step_parse(texts[i], ranks);
    return job;
}

static void load(const options_t *options)
{
    char installed[PATH_MAX];
    snprintf(installed, sizeof installed, "%s/%s/libnccl.so.2", NCCL_CACHE, options->nccl);
    bool is_file = strchr(options->nccl, '/');
    if (!is_file && access(installed, R_OK) != 0)
        errx(STATUS_USAGE, "%s is missing: tests/nvidia/install fetches NCCL", installed);
    nccl_load(is_file ? options->nccl : installed, options->net);
}

static pid_t start_rank(job_t *job, int rank)
{
    pid_t child = fork();
    if (child < 0)
        err(EXIT_FAILURE, "fork");
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rank_run(job, rank);
    exit(EXIT_SUCCESS);
}

static const step_t *current_step(const job_t *job, int rank)
{
    static const step_t end = {.text = "the end of the script"};
    int position = job->positions[rank];
    return position < job->steps ? &job->script[position].step : &end;
}

/* The status that the rig should have, now that a rank has ended with `ending`. */
static int judge(const job_t *job, int rank, int ending)
{
    if (WIFEXITED(ending))
        return WEXITSTATUS(ending);
    const step_t *step = current_step(job, rank);
    if (step->action == DO_KILL && step->ranks >> rank & 1)
        return EXIT_SUCCESS;
    warnx("rank %d died at '%s': %s", rank, step->text, strsignal(WTERMSIG(ending)));
    return EXIT_FAILURE;
}

static void interrupt(int signal)
{
    (void)signal;
}

/* All are stopped before any is killed, so that none sees another's death. */
static void end_survivors(const job_t *job, const pid_t *children)
{
    for (int rank = 0; rank < job->ranks; rank++) {
        if (children[rank] && kill(children[rank], SIGSTOP) == 0) {
            waitpid(children[rank], NULL, WUNTRACED);
            warnx("rank %d was still at '%s'", rank, current_step(job, rank)->text);
        }
    }
    for (int rank = 0; rank < job->ranks; rank++) {
        if (children[rank] && kill(children[rank], SIGKILL) == 0)
            waitpid(children[rank], NULL, 0);
    }
}

static int supervise(job_t *job, pid_t *children, unsigned timeout)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    alarm(timeout);
    int status = EXIT_SUCCESS;
    for (int left = job->ranks; left > 0; left--) {
        int ending, rank = 0;
        pid_t child = wait(&ending);
        if (child < 0) {
            end_survivors(job, children);
            return status == EXIT_SUCCESS ? STATUS_HUNG : status;
        }
        while (children[rank] != child)
            rank++;
        children[rank] = 0;
        int verdict = judge(job, rank, ending);
        job->positions[rank] = INT_MAX;
        if (status == EXIT_SUCCESS && verdict != EXIT_SUCCESS) {
            status = verdict;
            alarm(GRACE_SECONDS);
        }
    }
    return status;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    setvbuf(stderr, NULL, _IOLBF, 0); /* or the ranks' messages mix */
    const options_t options = parse_options(argc, argv);
    job_t *job = plan_job(options.ranks, argv + optind, argc - optind);
    load(&options);

    pid_t children[MOST_RANKS] = {0};
    for (int rank = 0; rank < job->ranks; rank++)
        children[rank] = start_rank(job, rank);
    return supervise(job, children, options.timeout);
}

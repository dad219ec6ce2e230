/* A store past the end of a mapped file raises SIGBUS. Any other SIGBUS goes where it did before.
 */
#include "guard.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "file.h"
#include "process.h"

static struct sigaction previous;
static bool is_guarding;

static tenon_tracer_t *tracer_at(const void *address)
{
    for (tenon_tracer_t *tracer = tenon_tracers; tracer; tracer = tracer->next)
        for (const tenon_mapping_t *it = ACQUIRE(tracer->file.mappings); it; it = it->next)
            if ((uintptr_t)address - (uintptr_t)it->address < it->size)
                return tracer;
    return NULL;
}

/* The store is then made again, into memory. All that the layer had noted is zero from here on. */
static void give_up_file(tenon_tracer_t *tracer)
{
    static const char message[] = "tenon: the trace was cut short from outside; the job goes on\n";
    POKE(tracer->objects.is_incomplete, true);
    if (__atomic_exchange_n(&tracer->file.is_lost, true, __ATOMIC_RELAXED))
        return;
    tenon_file_unmap(&tracer->file);
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    tenon_tracer_t *tracer = is_fault ? tracer_at(info->si_addr) : NULL;
    if (tracer) {
        give_up_file(tracer);
    } else if (previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN) {
        if (previous.sa_flags & SA_SIGINFO)
            previous.sa_sigaction(number, info, context);
        else
            previous.sa_handler(number);
    } else if (is_fault || previous.sa_handler == SIG_DFL) {
        signal(SIGBUS, SIG_DFL);
        raise(SIGBUS);
    }
    errno = saved_errno;
}

void tenon_guard_files(void)
{
    struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (!is_guarding)
        is_guarding = sigaction(SIGBUS, &ours, &previous) == 0;
}

void tenon_unguard_files(void)
{
    struct sigaction current;
    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == on_bus_error)
        sigaction(SIGBUS, &previous, NULL);
}

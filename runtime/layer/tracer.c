/* The life of a layer: its settings, its threads, and what fork, exit and unloading do to it. */
#include "tracer.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each library has its own copy of the runtime, and so of these. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tenon_schema_t *declared;
static tenon_tracer_t *tracers;
static bool is_exiting;

void tenon_lock_tracers(void)
{
    pthread_mutex_lock(&lock);
}

void tenon_unlock_tracers(void)
{
    pthread_mutex_unlock(&lock);
}

void tenon_declare(tenon_schema_t *schema)
{
    schema->next = declared;
    declared = schema;
}

const tenon_schema_t *tenon_declared(void)
{
    return declared;
}

void tenon_say(const char *format, ...)
{
    char message[TENON_MAX_RECORD];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tenon: %s\n", message);
}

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

static bool configure_validation(tenon_tracer_t *tracer, tenon_text_t *error)
{
    const char *setting = secure_getenv("TENON_VALIDATE");
    if (!setting || !*setting || strcmp(setting, "0") == 0)
        return true;
    tracer->aborts = strcmp(setting, "abort") == 0;
    tracer->validates = tracer->aborts || strcmp(setting, "1") == 0;
    if (!tracer->validates)
        tenon_print(error, "TENON_VALIDATE is '%s': give 0, 1 or abort", setting);
    return tracer->validates;
}

/* The child starts afresh: its first call makes its own file, and it knows of no handles. */
static void leave_parent(void)
{
    for (tenon_tracer_t *tracer = tracers; tracer; tracer = tracer->next) {
        tenon_file_disown(&tracer->file);
        memset(&tracer->objects, 0, sizeof tracer->objects);
        for (tenon_thread_t *thread = tracer->threads; thread; thread = thread->next)
            thread->is_inherited = true;
        pthread_setspecific(tracer->thread_key, NULL);
    }
    tenon_unlock_tracers();
}

static void note_exit(void *unused)
{
    (void)unused;
    POKE(is_exiting, true);
}

/*
 * A ladder is closed from a destructor, which cannot tell dlclose from exit; but at exit other
 * threads may still be calling. A handler that is registered once the program is under way runs
 * before the destructors at exit, and after them at dlclose. Sanitizers replace atexit with one
 * that outlives the library, so this goes beneath it.
 */
static void watch_for_exit(void)
{
    extern int __cxa_atexit(void (*)(void *), void *, void *);
    extern void *__dso_handle;
    static bool is_watching;
    if (!is_watching)
        is_watching = __cxa_atexit(note_exit, NULL, (void *)&__dso_handle) == 0;
}

static void release(tenon_tracer_t *tracer)
{
    for (tenon_thread_t *thread = tracer->threads, *next; thread; thread = next) {
        next = thread->next;
        free(thread->folds);
        free(thread);
    }
    tenon_file_release(&tracer->file);
    tenon_faults_release(tracer);
    free(tracer);
}

static bool is_asked_for(void)
{
    return secure_getenv("TENON_TRACE") || secure_getenv("TENON_VALIDATE") ||
           secure_getenv("TENON_FAULT");
}

tenon_tracer_t *tenon_tracer_start(const tenon_schema_t *schema, char *error, size_t error_size)
{
    tenon_text_t why = {error, error_size, 0};
    error[0] = '\0';
    if (!is_asked_for())
        return NULL;
    tenon_tracer_t *tracer = calloc(1, sizeof *tracer + schema->site_count * sizeof(tenon_plan_t));
    if (!tracer) {
        tenon_print(&why, "there is no memory for the layer");
        return NULL;
    }
    tracer->schema = schema;
    for (unsigned i = 0; i < schema->site_count; i++)
        tracer->plans[i] = tenon_make_plan(&schema->sites[i], i);
    for (unsigned i = 0; i < schema->kind_count; i++)
        tracer->request_kinds |= (uint32_t)schema->kinds[i].is_request << i;

    bool is_on = configure_validation(tracer, &why) && tenon_faults_configure(tracer, &why) &&
                 tenon_file_configure(&tracer->file, &why) &&
                 (tracer->validates || tracer->faults || tracer->file.directory);
    if (is_on && pthread_key_create(&tracer->thread_key, NULL) != 0) {
        tenon_print(&why, "the process has no thread-specific key left for the layer");
        is_on = false;
    }
    if (!is_on) {
        release(tracer);
        return NULL;
    }
    for (tenon_plan_t *plan = tracer->plans; plan < tracer->plans + schema->site_count; plan++) {
        plan->is_only_traced = !tracer->validates && !plan->has_faults;
        plan->is_plain &= plan->is_only_traced;
    }

    static bool watches_fork;
    if (!__atomic_exchange_n(&watches_fork, true, __ATOMIC_RELAXED))
        pthread_atfork(tenon_lock_tracers, tenon_unlock_tracers, leave_parent);
    tenon_lock_tracers();
    tracer->next = tracers;
    tracers = tracer;
    tenon_unlock_tracers();
    return tracer;
}

void tenon_tracer_wrapped(tenon_tracer_t *tracer, int version)
{
    if (version > PEEK(tracer->newest_version))
        POKE(tracer->newest_version, version);
}

void tenon_tracer_refused(tenon_tracer_t *tracer, int version, const char *slot, const char *reason)
{
    unsigned site = TENON_NO_SITE;
    for (unsigned i = 0; i < tracer->schema->site_count; i++)
        if (strcmp(tracer->schema->sites[i].name, slot) == 0)
            site = i;
    tenon_text_t text = TENON_TEXT(1024);
    tenon_print(&text, "%s of v%d was refused: %s", slot, version, reason);
    tenon_note(tracer, TENON_REFUSAL, site, text.start);
}

void *tenon_stand_in(const void *table, void *original, void *wrapped, size_t size,
                     void (*wrap)(int ladder), int ladder)
{
    if (!table)
        return NULL;
    tenon_lock_tracers();
    const char *bytes = original;
    if (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0) {
        memcpy(original, table, size);
        memcpy(wrapped, table, size);
        wrap(ladder);
    }
    tenon_unlock_tracers();
    return memcmp(original, table, size) == 0 ? wrapped : (void *)table;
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
    if (thread && records && !(thread->folds = calloc(FOLD_PLACES, sizeof *thread->folds))) {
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
    static tenon_thread_t without_memory;
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tenon_lock_tracers();
    watch_for_exit();
    tenon_file_create(tracer);
    tenon_thread_t *thread = find_vacant(tracer);
    thread = thread ? thread : add_thread(tracer);
    if (thread)
        thread->id = (uint32_t)syscall(SYS_gettid);
    tenon_unlock_tracers();

    if (thread && thread->folds) {
        if (thread->fold_count)
            memset(thread->folds, 0, FOLD_PLACES * sizeof *thread->folds);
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

static void finish(tenon_tracer_t *tracer)
{
    if (__atomic_exchange_n(&tracer->is_finished, true, __ATOMIC_RELAXED))
        return;
    if (tracer->validates)
        tenon_check_leaks(tracer);
    if (tracer->file.header) {
        tenon_clock_measure(tracer);
        RELEASE(tracer->file.header->is_stopped, true);
    }
}

void tenon_tracer_stop(tenon_tracer_t *tracer)
{
    finish(tracer);
    if (PEEK(is_exiting))
        return;
    tenon_lock_tracers();
    tenon_tracer_t **link = &tracers;
    while (*link != tracer)
        link = &(*link)->next;
    *link = tracer->next;
    tenon_unlock_tracers();
    pthread_key_delete(tracer->thread_key);
    release(tracer);
}

/* For ladders that a host never closes. It runs after the destructors that do close theirs. */
__attribute__((destructor(101))) static void finish_all(void)
{
    tenon_lock_tracers();
    tenon_tracer_t *first = tracers;
    POKE(is_exiting, true);
    tenon_unlock_tracers();
    for (tenon_tracer_t *tracer = first; tracer; tracer = tracer->next)
        finish(tracer);
}

/* The life of a layer: its settings, and what fork, exit and unloading do to it. */
#include "state.h"

#include <stdlib.h>

#include "clock.h"
#include "fault.h"
#include "file.h"
#include "guard.h"
#include "process.h"
#include "ring.h"
#include "validate.h"

static bool is_brief;

void tenon_record_only_collectives(void)
{
    is_brief = true;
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
    for (tenon_tracer_t *tracer = tenon_tracers; tracer; tracer = tracer->next) {
        tenon_file_disown(&tracer->file);
        tracer->clock.pulse = 0;
        tracer->comms.count = 0;
        memset(&tracer->objects, 0, sizeof tracer->objects);
        for (tenon_thread_t *thread = tracer->threads; thread; thread = thread->next)
            thread->is_inherited = true;
        pthread_setspecific(tracer->thread_key, NULL);
    }
    tenon_unlock_tracers();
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

tenon_tracer_t *tenon_tracer_start(const tenon_description_t *description, char *error,
                                   size_t error_size)
{
    tenon_text_t why = {error, error_size, 0};
    error[0] = '\0';
    if (!is_asked_for())
        return NULL;
    tenon_tracer_t *tracer =
        calloc(1, sizeof *tracer + description->site_count * sizeof *tracer->states);
    if (!tracer) {
        tenon_print(&why, "there is no memory for the layer");
        return NULL;
    }
    tracer->description = description;
    for (unsigned i = 0; i < description->kind_count; i++)
        tracer->request_kinds |= (uint32_t)description->kinds[i].is_request << i;

    tracer->is_brief = is_brief;
    bool is_on = (is_brief ||
                  (configure_validation(tracer, &why) && tenon_faults_configure(tracer, &why))) &&
                 tenon_file_configure(&tracer->file, &why) &&
                 (tracer->validates || tracer->faults || tracer->file.directory);
    if (is_on && pthread_key_create(&tracer->thread_key, NULL) != 0) {
        tenon_print(&why, "the process has no thread-specific key left for the layer");
        is_on = false;
    }
    if (!is_on) {
        if (is_brief && error[0]) {
            tenon_say("%s; the job goes on, and its collectives are not recorded", error);
            error[0] = '\0';
        }
        release(tracer);
        return NULL;
    }
    for (unsigned i = 0; i < description->site_count; i++)
        tracer->states[i].is_watched = tracer->validates || tracer->states[i].has_faults;

    static bool watches_fork;
    if (!__atomic_exchange_n(&watches_fork, true, __ATOMIC_RELAXED))
        pthread_atfork(tenon_lock_tracers, tenon_unlock_tracers, leave_parent);
    tenon_lock_tracers();
    tracer->next = tenon_tracers;
    tenon_tracers = tracer;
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
    for (unsigned i = 0; i < tracer->description->site_count; i++)
        if (strcmp(tracer->description->sites[i].name, slot) == 0)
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

static void finish(tenon_tracer_t *tracer)
{
    if (__atomic_exchange_n(&tracer->is_finished, true, __ATOMIC_RELAXED))
        return;
    if (tracer->validates)
        tenon_check_leaks(tracer);
    if (tracer->file.header) {
        tenon_clock_stop(tracer);
        RELEASE(tracer->file.header->is_stopped, true);
    }
}

void tenon_tracer_stop(tenon_tracer_t *tracer)
{
    finish(tracer);
    if (tenon_is_exiting())
        return;
    tenon_lock_tracers();
    tenon_tracer_t **link = &tenon_tracers;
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
    tenon_tracer_t *first = tenon_tracers;
    tenon_note_exiting(NULL);
    tenon_unlock_tracers();
    for (tenon_tracer_t *tracer = first; tracer; tracer = tracer->next)
        finish(tracer);
    tenon_unguard_files();
}

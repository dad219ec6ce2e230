/* How backends report. A failure is logged once, where its cause is known. */
#ifndef TENON_BACKENDS_LOG_H
#define TENON_BACKENDS_LOG_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    TENON_LOG_WARNING,
    TENON_LOG_INFO,
} tenon_log_level_t;

typedef void tenon_log_sink_t(tenon_log_level_t level, const char *file, int line,
                              const char *message);

/* A plugin whose host has a logger sends messages there. With no sink, warnings go to stderr. */
void tenon_log_to(tenon_log_sink_t *sink);

/* Leaves errno as it was. */
__attribute__((format(printf, 4, 5))) void tenon_log(tenon_log_level_t level, const char *file,
                                                     int line, const char *format, ...);

#define TENON_WARN(...) tenon_log(TENON_LOG_WARNING, __FILE__, __LINE__, __VA_ARGS__)
#define TENON_INFO(...) tenon_log(TENON_LOG_INFO, __FILE__, __LINE__, __VA_ARGS__)

#ifdef __cplusplus
}
#endif

#endif

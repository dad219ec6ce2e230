/* A C function pointer carries no state, so each ladder needs its own copy of each function. */
#ifndef TENON_THUNKS_H
#define TENON_THUNKS_H

#if !defined(TENON_LADDERS) && defined(TENON_LINKED_TABLES)
#define TENON_LADDERS 8 /* each table that the plugin's points to takes one */
#elif !defined(TENON_LADDERS)
#define TENON_LADDERS 1
#elif TENON_LADDERS < 1 || TENON_LADDERS > 16
#error "TENON_LADDERS is a number from 1 to 16"
#endif

/*
 * Defines the array tenon_thunks_##name: for each ladder, a function of `parameters` that makes
 * `call`. In `call`, TENON_INDEX is the ladder's number.
 */
#define TENON_THUNKS(type, name, parameters, call)                                                 \
    TENON_DEFINE_THUNKS_(type, name, parameters, return call)
#define TENON_VOID_THUNKS(name, parameters, call) TENON_DEFINE_THUNKS_(void, name, parameters, call)

#define TENON_DEFINE_THUNKS_(type, name, parameters, statement)                                    \
    TENON_REPEAT_(TENON_LADDERS, TENON_THUNK_, __typeof__(type), name, parameters, statement)      \
    static __typeof__(tenon_thunk_1_##name) *const tenon_thunks_##name[] = {                       \
        TENON_REPEAT_(TENON_LADDERS, TENON_THUNK_NAME_, name)}
#define TENON_THUNK_(nth, type, name, parameters, statement)                                       \
    static type tenon_thunk_##nth##_##name parameters                                              \
    {                                                                                              \
        enum {                                                                                     \
            TENON_INDEX = (nth)-1                                                                  \
        };                                                                                         \
        statement;                                                                                 \
    }
#define TENON_THUNK_NAME_(nth, name) tenon_thunk_##nth##_##name,

/*
 * A layer with fewer ladders than the shims would send calls to the wrong plugin. So it has a name
 * for each count that it can serve, and the shims use the one for theirs: a misfit does not link.
 */
#define TENON_LAYER(family) TENON_PASTE_(tenon_layer_##family##_with_TENON_LADDERS_, TENON_LADDERS)
#define TENON_OFFER_LAYER(family) TENON_REPEAT_(TENON_LADDERS, TENON_LAYER_NAME_, family) TENON_END_
#define TENON_LAYER_NAME_(count, family)                                                           \
    extern TENON_HIDDEN const tenon_layer_t tenon_layer_##family##_with_TENON_LADDERS_##count      \
        __attribute__((alias("tenon_layer_" #family)));

#define TENON_REPEAT_(count, ...) TENON_PASTE_(TENON_REPEAT_, count)(__VA_ARGS__)
#define TENON_REPEAT_1(X, ...) X(1, __VA_ARGS__)
#define TENON_REPEAT_2(X, ...) TENON_REPEAT_1(X, __VA_ARGS__) X(2, __VA_ARGS__)
#define TENON_REPEAT_3(X, ...) TENON_REPEAT_2(X, __VA_ARGS__) X(3, __VA_ARGS__)
#define TENON_REPEAT_4(X, ...) TENON_REPEAT_3(X, __VA_ARGS__) X(4, __VA_ARGS__)
#define TENON_REPEAT_5(X, ...) TENON_REPEAT_4(X, __VA_ARGS__) X(5, __VA_ARGS__)
#define TENON_REPEAT_6(X, ...) TENON_REPEAT_5(X, __VA_ARGS__) X(6, __VA_ARGS__)
#define TENON_REPEAT_7(X, ...) TENON_REPEAT_6(X, __VA_ARGS__) X(7, __VA_ARGS__)
#define TENON_REPEAT_8(X, ...) TENON_REPEAT_7(X, __VA_ARGS__) X(8, __VA_ARGS__)
#define TENON_REPEAT_9(X, ...) TENON_REPEAT_8(X, __VA_ARGS__) X(9, __VA_ARGS__)
#define TENON_REPEAT_10(X, ...) TENON_REPEAT_9(X, __VA_ARGS__) X(10, __VA_ARGS__)
#define TENON_REPEAT_11(X, ...) TENON_REPEAT_10(X, __VA_ARGS__) X(11, __VA_ARGS__)
#define TENON_REPEAT_12(X, ...) TENON_REPEAT_11(X, __VA_ARGS__) X(12, __VA_ARGS__)
#define TENON_REPEAT_13(X, ...) TENON_REPEAT_12(X, __VA_ARGS__) X(13, __VA_ARGS__)
#define TENON_REPEAT_14(X, ...) TENON_REPEAT_13(X, __VA_ARGS__) X(14, __VA_ARGS__)
#define TENON_REPEAT_15(X, ...) TENON_REPEAT_14(X, __VA_ARGS__) X(15, __VA_ARGS__)
#define TENON_REPEAT_16(X, ...) TENON_REPEAT_15(X, __VA_ARGS__) X(16, __VA_ARGS__)

#endif

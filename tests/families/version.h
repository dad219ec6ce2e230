/* For a file that is compiled once per version, as V. */
#ifndef TESTS_FAMILIES_VERSION_H
#define TESTS_FAMILIES_VERSION_H

#define JOIN_NOW(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_NOW(a, b, c)
#define TYPE(stem) JOIN(stem##_v, V, _t)
#define NAMED(stem) JOIN(stem##_v, V, )

/* SINCE_5(x) is x from version 5 on, and nothing before. */
#if V >= 4
#define SINCE_4(...) __VA_ARGS__
#else
#define SINCE_4(...)
#endif
#if V >= 5
#define SINCE_5(...) __VA_ARGS__
#else
#define SINCE_5(...)
#endif
#if V >= 6
#define SINCE_6(...) __VA_ARGS__
#else
#define SINCE_6(...)
#endif
#if V >= 7
#define SINCE_7(...) __VA_ARGS__
#else
#define SINCE_7(...)
#endif
#if V >= 8
#define SINCE_8(...) __VA_ARGS__
#else
#define SINCE_8(...)
#endif
#if V >= 9
#define SINCE_9(...) __VA_ARGS__
#else
#define SINCE_9(...)
#endif
#if V >= 10
#define SINCE_10(...) __VA_ARGS__
#else
#define SINCE_10(...)
#endif
#if V >= 11
#define SINCE_11(...) __VA_ARGS__
#else
#define SINCE_11(...)
#endif
#if V >= 12
#define SINCE_12(...) __VA_ARGS__
#else
#define SINCE_12(...)
#endif
#if V >= 13
#define SINCE_13(...) __VA_ARGS__
#else
#define SINCE_13(...)
#endif
#if V >= 15
#define SINCE_15(...) __VA_ARGS__
#else
#define SINCE_15(...)
#endif
#if V == 10
#define ONLY_10(...) __VA_ARGS__
#else
#define ONLY_10(...)
#endif
#if V == 12
#define ONLY_12(...) __VA_ARGS__
#else
#define ONLY_12(...)
#endif

#endif

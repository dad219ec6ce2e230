/* Defines the many functions of a stand-in that have next to nothing to do. */
#ifndef TENON_TESTS_NVIDIA_STUBS_H
#define TENON_TESTS_NVIDIA_STUBS_H

/* In the C calling convention a function may ignore its arguments. */
#define RETURNS(result, name)                                                                      \
    int name(void)                                                                                 \
    {                                                                                              \
        return result;                                                                             \
    }

#define WRITES(type, value, name)                                                                  \
    int name(__typeof__(type) *out)                                                                \
    {                                                                                              \
        *out = value;                                                                              \
        return 0;                                                                                  \
    }

#endif

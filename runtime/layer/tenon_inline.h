/*
 * For <family>_layers.c, ahead of the family's header: tenon_enter_inline and tenon_leave_inline.
 * Given a constant site, the compiler reduces them to what that one slot needs.
 */
#ifndef TENON_INLINE_H
#define TENON_INLINE_H

#ifdef __OPTIMIZE__
#include "call.h"

/* A family may have its own use for these names. */
#undef PEEK
#undef POKE
#undef ACQUIRE
#undef RELEASE
#undef INCREMENT
#undef SWAP_IF
#undef LIKELY
#undef UNLIKELY
#undef ALWAYS_INLINE
#undef UNROLLED
#undef COLD
#else
#include "tenon_layer.h"

#define tenon_enter_inline tenon_enter
#define tenon_leave_inline(call, site, words) tenon_leave(call)
#endif

#endif

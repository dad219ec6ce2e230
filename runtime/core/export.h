/*
 * How a library offers its plugin. Each macro goes at file scope, after the table. As in tenon.h,
 * what stands under a guard never changes its meaning.
 */
#ifndef TENON_EXPORT_H
#define TENON_EXPORT_H

/* Offers `table`, which is of `version`, at every version of the family. */
#define TENON_EXPORT(family, version, table)                                                       \
    TENON_PLUGIN(family, version, table);                                                          \
    TENON_##family##_ALL(TENON_##family##_EXPORT, version) TENON_END_

/* The same, from `oldest` on. */
#define TENON_EXPORT_FROM(family, version, table, oldest)                                          \
    TENON_PLUGIN(family, version, table);                                                          \
    TENON_PASTE_(TENON_##family##_FROM_, oldest)(TENON_##family##_EXPORT) TENON_END_

/* Builds the ladder and offers nothing yet. */
#define TENON_PLUGIN(family, version, table)                                                       \
    TENON_CHECK_(family, version, table);                                                          \
    TENON_LADDER_(family, tenon_start(TENON_FAMILY(family), version, &(table), true))

/* Like TENON_PLUGIN, where `version` is also a version of `parent`, which this file offers. */
#define TENON_BRANCH(family, version, parent)                                                      \
    TENON_LADDER_(family, tenon_start(TENON_FAMILY(family), version,                               \
                                      tenon_table(TENON_LADDER(parent), version, NULL), false))

/* After TENON_PLUGIN: offers one version. */
#define TENON_EXPORT_VERSION(family, version)                                                      \
    TENON_PASTE_(TENON_##family##_V, version)(TENON_##family##_EXPORT) TENON_END_

/* After any of those: `version`, and older ones, come from this table in place of the steps. */
#define TENON_OWN_TABLE(family, version, table)                                                    \
    TENON_CHECK_(family, version, table);                                                          \
    TENON_AT_LOAD_(TENON_PASTE_(tenon_add_##family##_v, version),                                  \
                   tenon_add(TENON_LADDER(family), version, &(table), NULL))                       \
    TENON_END_

/* This file's ladder. tenon_refresh it after changing the table outside a `refresh` slot. */
#define TENON_LADDER(family) tenon_ladder_##family()

/* The rest serves the macros above and the generated headers. */

#ifdef __cplusplus
#define TENON_CXX(keyword) keyword##_
#define TENON_ASSERT(condition, message) static_assert(condition, message)
#define TENON_IS_(type, object) (sizeof(static_cast<const type *>(&(object))) > 0)
/* A constructor function would run before a table that C++ initialises at load time. */
#define TENON_AT_LOAD_(name, call) __attribute__((unused)) static const bool name = ((call), true);
#else
#define TENON_CXX(keyword) keyword
#define TENON_ASSERT(condition, message) _Static_assert(condition, message)
#define TENON_IS_(type, object) __builtin_types_compatible_p(type, __typeof__(object))
#define TENON_AT_LOAD_(name, call)                                                                 \
    __attribute__((constructor)) static void name(void)                                            \
    {                                                                                              \
        call;                                                                                      \
    }
#endif

#define TENON_SIZE(type, size) TENON_ASSERT(sizeof(type) == (size), #type " has another size");
#define TENON_MEMBER(type, member, offset, size)                                                   \
    TENON_ASSERT(offsetof(type, member) == (offset) && sizeof(((type *)0)->member) == (size),      \
                 #type "." #member " has another offset or size");

#define TENON_PASTE_(a, b) TENON_PASTE_NOW_(a, b)
#define TENON_PASTE_NOW_(a, b) a##b
#define TENON_STRING_(name) #name
#define TENON_END_ TENON_ASSERT(true, "takes the semicolon")

#define TENON_CHECK_(family, version, table)                                                       \
    TENON_PASTE_(TENON_##family##_LAYOUT_, version)                                                \
    TENON_ASSERT(TENON_IS_(TENON_PASTE_(TENON_##family##_V, version)(TENON_TYPE_), table),         \
                 #table " is not a table of that version")
#define TENON_TYPE_(family, version, type, symbol) type

/* Made at first use, so that the order of constructors does not matter. */
#define TENON_LADDER_(family, start)                                                               \
    static tenon_ladder_t *tenon_started_##family;                                                 \
    __attribute__((unused)) static tenon_ladder_t *tenon_ladder_##family(void)                     \
    {                                                                                              \
        if (!tenon_started_##family)                                                               \
            tenon_started_##family = start;                                                        \
        return tenon_started_##family;                                                             \
    }                                                                                              \
    __attribute__((destructor)) static void tenon_stop_##family(void)                              \
    {                                                                                              \
        tenon_close(tenon_started_##family);                                                       \
    }                                                                                              \
    TENON_END_

#ifdef __cplusplus
#define TENON_EXTERN_ extern "C" TENON_VISIBLE
#else
#define TENON_EXTERN_ extern TENON_VISIBLE
#endif

/*
 * The ladder writes to a static table of which the symbol is an alias. Through the symbol itself it
 * could reach another plugin's table of the same name.
 */
#define TENON_EXPORT_DATA_(family, version, type, symbol)                                          \
    __attribute__((used)) static tenon_##family##_v##version##_t                                   \
        tenon_table_##family##_v##version __asm__("tenon_table_" #family "_v" #version);           \
    TENON_EXTERN_ tenon_##family##_v##version##_t symbol                                           \
        __attribute__((alias("tenon_table_" #family "_v" #version)));                              \
    TENON_AT_LOAD_(                                                                                \
        tenon_publish_##family##_v##version,                                                       \
        tenon_publish(TENON_LADDER(family), version, &tenon_table_##family##_v##version))

/* It has another name in C, since the header may declare the symbol for another version. */
#define TENON_EXPORT_ENTRY_(family, version, type, symbol)                                         \
    TENON_EXTERN_ int tenon_entry_##family##_v##version(void *) __asm__(TENON_STRING_(symbol));    \
    int tenon_entry_##family##_v##version(void *destination)                                       \
    {                                                                                              \
        return tenon_serve(TENON_LADDER(family), version, destination);                            \
    }

#define TENON_EXPORT_GETTER_(family, version, type, symbol)                                        \
    TENON_EXTERN_ const void *tenon_entry_##family##_v##version(void) __asm__(                     \
        TENON_STRING_(symbol));                                                                    \
    const void *tenon_entry_##family##_v##version(void)                                            \
    {                                                                                              \
        return tenon_table(TENON_LADDER(family), version, NULL);                                   \
    }

#endif

/* The result is as wide as any that the entry point may be declared with. */
#ifndef TENON_EXPORT_LENDER_
#define TENON_EXPORT_LENDER_(family, version, type, symbol)                                        \
    TENON_EXTERN_ long tenon_entry_##family##_v##version(void *) __asm__(TENON_STRING_(symbol));   \
    long tenon_entry_##family##_v##version(void *destination)                                      \
    {                                                                                              \
        return tenon_serve(TENON_LADDER(family), version, destination);                            \
    }
#endif

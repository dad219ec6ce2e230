#include "cli/diagnosis.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/binary.h"
#include "cli/child.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker defines it
extern const ElfW(Ehdr) __ehdr_start;

void diagnose(plugin_t *plugin, const char *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plugin->problem, sizeof plugin->problem, format, arguments);
    va_end(arguments);
    plugin->cause = cause;
}

static const char *machine_name(int machine)
{
    switch (machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_386:
        return "x86";
    case EM_AARCH64:
        return "AArch64";
    case EM_ARM:
        return "Arm";
    case EM_PPC64:
        return "POWER";
    case EM_RISCV:
        return "RISC-V";
    default:
        return "another architecture";
    }
}

static int word_size(const unsigned char *identity)
{
    return identity[EI_CLASS] == ELFCLASS64 ? 64 : 32;
}

static bool is_cut_short(const binary_t *binary, off_t size)
{
    GElf_Phdr segment;
    for (int i = 0; i < binary->header.e_phnum; i++)
        if (!gelf_getphdr(binary->elf, i, &segment) ||
            (segment.p_type == PT_LOAD && segment.p_offset + segment.p_filesz > (size_t)size))
            return true;
    return false;
}

static void diagnose_elf(plugin_t *plugin, off_t size)
{
    binary_t binary;
    if (!binary_open(&binary, plugin->path)) {
        diagnose(plugin, "not-a-library", "not a shared library: the file is not in ELF format");
        return;
    }
    const GElf_Ehdr *theirs = &binary.header;
    const ElfW(Ehdr) *ours = &__ehdr_start;
    if (theirs->e_machine != ours->e_machine ||
        word_size(theirs->e_ident) != word_size(ours->e_ident))
        diagnose(plugin, "wrong-architecture", "built for %s (%d-bit), and this is %s (%d-bit)",
                 machine_name(theirs->e_machine), word_size(theirs->e_ident),
                 machine_name(ours->e_machine), word_size(ours->e_ident));
    else if (theirs->e_type != ET_DYN)
        diagnose(plugin, "not-a-library", "not a shared library: it is %s",
                 theirs->e_type == ET_REL ? "an object file; link it with -shared" : "a program");
    else if (is_cut_short(&binary, size))
        diagnose(plugin, "not-a-library", "not a whole shared library: the file is cut short");
    binary_close(&binary);
}

bool diagnose_file(plugin_t *plugin)
{
    struct stat file;
    if (plugin->path[0] && !strchr(plugin->path, '/'))
        return true; /* dlopen will search for it */
    if (stat(plugin->path, &file) != 0 || access(plugin->path, R_OK) != 0)
        diagnose(plugin, "not-found", "%s", strerror(errno));
    else if (!S_ISREG(file.st_mode))
        diagnose(plugin, "not-a-library", "not a shared library: it is %s",
                 S_ISDIR(file.st_mode) ? "a folder" : "not a plain file");
    else
        diagnose_elf(plugin, file.st_size);
    return !plugin->cause;
}

static plugin_t *loading;

static void blame_mapped_file(int number, siginfo_t *fault, void *context)
{
    (void)context;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[PATH_MAX + 128]; maps && fgets(line, sizeof line, maps);) {
        char *rest, *file = strchr(line, '/');
        uintptr_t start = strtoumax(line, &rest, 16), end = strtoumax(rest + 1, NULL, 16);
        if (!file || (uintptr_t)fault->si_addr - start >= end - start)
            continue;
        plugin_t *dependency = &(plugin_t){0};
        snprintf(dependency->path, sizeof dependency->path, "%.*s", (int)strcspn(file, "\n"), file);
        if (!diagnose_file(dependency) && strstr(dependency->problem, "cut short")) {
            diagnose(loading, "damaged-dependency",
                     "it needs %s, which is cut short: install it again", dependency->path);
            child_stop();
        }
    }
    raise(number);
}

void watch_for_short_files(plugin_t *plugin)
{
    static struct sigaction before;
    loading = plugin;
    struct sigaction action = {.sa_sigaction = blame_mapped_file,
                               .sa_flags = SA_SIGINFO | (int)SA_RESETHAND};
    sigaction(SIGBUS, plugin ? &action : &before, plugin ? &before : NULL);
}

/* These are glibc's words. The command never calls setlocale, so they are not translated. */
void diagnose_dlopen(plugin_t *plugin, const char *message)
{
    const char *unopened = strstr(message, ": cannot open shared object file");
    const char *undefined = strstr(message, "undefined symbol: ");
    /* The message starts with the library at fault. */
    const char *reason = strstr(message, ": ");
    size_t length = reason ? (size_t)(reason - message) : 0;
    size_t own = strlen(plugin->path);
    bool is_own = !reason || (length >= own && strncmp(reason - own, plugin->path, own) == 0) ||
                  strncmp(message, plugin->path, own) == 0;

    if (unopened && is_own)
        diagnose(plugin, "not-found", "no such file here, or on the library path");
    else if (unopened)
        diagnose(plugin, "missing-dependency",
                 "it needs %.*s, which was not found: install it, or add its folder to "
                 "LD_LIBRARY_PATH",
                 (int)length, message);
    else if (strstr(message, "' not found (required by "))
        diagnose(plugin, "missing-dependency", "it needs a newer library than is installed: %s",
                 message);
    else if (undefined && !is_own)
        diagnose(plugin, "missing-symbol",
                 "it needs %.*s, which uses the symbol %s, which no library defines", (int)length,
                 message, strchr(undefined, ':') + 2);
    else if (undefined)
        diagnose(plugin, "missing-symbol",
                 "it uses the symbol %s, which none of its libraries defines",
                 strchr(undefined, ':') + 2);
    else if (!is_own && (strstr(reason, "ELF") || strstr(reason, "file too short") ||
                         strstr(reason, "cannot read file data") || strstr(reason, "object file")))
        diagnose(plugin, "damaged-dependency", "it needs %.*s, which cannot be loaded%s",
                 (int)length, message, reason);
    else if (strstr(message, "cannot dynamically load"))
        diagnose(plugin, "not-a-library", "not a shared library: it is a program");
    else
        diagnose(plugin, "load-error", "%s", message);
}

/* Why a symbol that looks like `wanted` does not count; NULL if it looks like something else. */
static const char *near_miss(const char *name, const char *wanted)
{
    if (strcmp(name, wanted) == 0)
        return "is in the file but is not exported: give it default visibility";
    if (strncmp(name, "_Z", 2) == 0 && strstr(name, wanted))
        return "has C++ linkage: declare it extern \"C\", and not static";
    return NULL;
}

static bool differs_in_number(const char *name, const char *wanted)
{
    size_t stem = strlen(wanted);
    while (stem > 0 && isdigit((unsigned char)wanted[stem - 1]))
        stem--;
    return wanted[stem] && strncmp(name, wanted, stem) == 0 && isdigit((unsigned char)name[stem]);
}

static const char *hint_for(const char *name, bool exported)
{
    for (const module_t *module = modules; module->family; module++) {
        for (const tenon_version_t *version = module->family->versions;
             version < versions_end(module->family); version++) {
            if (exported && differs_in_number(name, version_symbol(version)))
                return "is a version that no spec here has: give one with --spec DIR";
            const char *hint = near_miss(name, version_symbol(version));
            if (hint)
                return hint;
        }
    }
    return NULL;
}

static bool find_hint(plugin_t *plugin, Elf *elf, Elf64_Word table)
{
    for (symbol_cursor_t cursor = binary_symbols(elf, table); symbol_next(&cursor);) {
        const char *hint = hint_for(cursor.name, table == SHT_DYNSYM);
        if (hint) {
            diagnose(plugin, "no-table", "it loads, but exports no known table. %s %s", cursor.name,
                     hint);
            return true;
        }
    }
    return false;
}

static bool is_named_as_table(const char *name)
{
    const char *suffix = strrchr(name, '_');
    return suffix && suffix[1] == 'v' && suffix[2] && !suffix[2 + strspn(suffix + 2, "0123456789")];
}

/* A wrapper has symbols for the versions that it hides, which are not among its tables. */
static bool is_in_a_spec(const char *name)
{
    for (const module_t *module = modules; module->family; module++)
        for (const tenon_version_t *version = module->family->versions;
             version < versions_end(module->family); version++)
            if (strcmp(name, version_symbol(version)) == 0)
                return true;
    return false;
}

json_t *unknown_tables(const plugin_t *plugin)
{
    json_t *names = json_array();
    binary_t binary;
    if (!binary_open(&binary, plugin->path))
        return names;
    for (symbol_cursor_t cursor = binary_symbols(binary.elf, SHT_DYNSYM); symbol_next(&cursor);) {
        bool is_unknown = GELF_ST_TYPE(cursor.symbol.st_info) == STT_OBJECT &&
                          is_named_as_table(cursor.name) && !is_in_a_spec(cursor.name);
        for (size_t i = 0; is_unknown && i < plugin->table_count; i++)
            is_unknown = strcmp(plugin->tables[i].symbol, cursor.name) != 0;
        if (is_unknown)
            json_array_append_new(names, foreign_string(cursor.name));
    }
    binary_close(&binary);
    return names;
}

void diagnose_no_table(plugin_t *plugin)
{
    diagnose(plugin, "no-table",
             "it loads, but exports no known table. For a family of your own, add --spec DIR");
    json_t *unknown = unknown_tables(plugin);
    for (size_t i = 0; i < json_array_size(unknown); i++) {
        size_t used = strlen(plugin->problem);
        snprintf(plugin->problem + used, sizeof plugin->problem - used, "%s%s",
                 i ? ", " : ". No spec here has ", json_string_value(json_array_get(unknown, i)));
    }
    json_decref(unknown);
    binary_t binary;
    if (!binary_open(&binary, plugin->path))
        return;
    if (!find_hint(plugin, binary.elf, SHT_DYNSYM))
        find_hint(plugin, binary.elf, SHT_SYMTAB);
    binary_close(&binary);
}

#include "cli/diagnosis.h"

#include <ctype.h>
#include <errno.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/binary.h"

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

/* These are glibc's words. The command never calls setlocale, so they are not translated. */
void diagnose_dlopen(plugin_t *plugin, const char *message)
{
    const char *unopened = strstr(message, ": cannot open shared object file");
    const char *undefined = strstr(message, "undefined symbol: ");
    size_t length = unopened ? (size_t)(unopened - message) : 0;

    if (unopened && length == strlen(plugin->path) && strncmp(message, plugin->path, length) == 0)
        diagnose(plugin, "not-found", "no such file here, or on the library path");
    else if (unopened)
        diagnose(plugin, "missing-dependency",
                 "it needs %.*s, which was not found: install it, or add its folder to "
                 "LD_LIBRARY_PATH",
                 (int)length, message);
    else if (strstr(message, "' not found (required by "))
        diagnose(plugin, "missing-dependency", "it needs a newer library than is installed: %s",
                 message);
    else if (undefined)
        diagnose(plugin, "missing-symbol",
                 "it uses the symbol %s, which none of its libraries defines",
                 strchr(undefined, ':') + 2);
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

void diagnose_no_table(plugin_t *plugin)
{
    diagnose(plugin, "no-table",
             "it loads, but exports no known table. For a family of your own, add --spec DIR");
    binary_t binary;
    if (!binary_open(&binary, plugin->path))
        return;
    if (!find_hint(plugin, binary.elf, SHT_DYNSYM))
        find_hint(plugin, binary.elf, SHT_SYMTAB);
    binary_close(&binary);
}

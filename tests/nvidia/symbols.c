#include "tests/nvidia/symbols.h"

#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/binary.h"

void *library_load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        errx(EXIT_FAILURE, "%s", dlerror());
    return library;
}

typedef struct {
    struct link_map *map;
    binary_t binary;
    symbol_cursor_t cursor;
} walk_t;

static void walk_start(walk_t *walk, void *library)
{
    if (dlinfo(library, RTLD_DI_LINKMAP, &walk->map) != 0)
        errx(EXIT_FAILURE, "%s", dlerror());
    if (!binary_open(&walk->binary, walk->map->l_name))
        errx(EXIT_FAILURE, "cannot read %s", walk->map->l_name);
    walk->cursor = binary_symbols(walk->binary.elf, SHT_SYMTAB);
}

static char *walk_address(const walk_t *walk)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (char *)(walk->map->l_addr + walk->cursor.symbol.st_value);
}

local_symbol_t library_symbol(void *library, const char *name)
{
    walk_t walk;
    walk_start(&walk, library);
    while (symbol_next(&walk.cursor)) {
        if (strcmp(walk.cursor.name, name) == 0) {
            binary_close(&walk.binary);
            return (local_symbol_t){name, walk_address(&walk), walk.cursor.symbol.st_size};
        }
    }
    errx(EXIT_FAILURE, "%s has no symbol %s: it may have been stripped", walk.map->l_name, name);
}

/* movabs $value, %register */
typedef struct __attribute__((packed)) {
    uint8_t opcode[2];
    const void *value;
} load_t;

typedef struct __attribute__((packed)) {
    load_t argument;
    load_t target;
    uint8_t jump_to_target[2];
} jump_t;

enum {
    RAX = 0xb8, /* carries no argument */
    RDI = 0xbf, /* carries the first */
};

static void complain(const char *name)
{
    errx(EXIT_FAILURE, "%s was called, and nothing stands in for it", name);
}

/* A leak checker cannot see pointers in code, so these are not on the heap. */
static const char *keep(const char *name)
{
    static char names[65536];
    static size_t used;
    size_t size = strlen(name) + 1;
    if (size > sizeof names - used)
        return "a redirected function";
    used += size;
    return memcpy(names + used - size, name, size);
}

static void write_jump(char *function, const char *name, void *target)
{
    const jump_t jump = {
        .argument = {{0x48, target ? RAX : RDI}, target ? NULL : keep(name)},
        .target = {{0x48, RAX}, target ? target : (void *)complain},
        .jump_to_target = {0xff, 0xe0},
    };
    size_t into_page = (uintptr_t)function % (size_t)getpagesize();
    if (mprotect(function - into_page, into_page + sizeof jump, PROT_READ | PROT_WRITE) != 0)
        err(EXIT_FAILURE, "mprotect");
    memcpy(function, &jump, sizeof jump);
    if (mprotect(function - into_page, into_page + sizeof jump, PROT_READ | PROT_EXEC) != 0)
        err(EXIT_FAILURE, "mprotect");
}

void library_redirect(void *library, const char *prefix, void *(*replacement)(const char *name))
{
    walk_t walk;
    walk_start(&walk, library);
    for (const symbol_cursor_t *at = &walk.cursor; symbol_next(&walk.cursor);) {
        if (GELF_ST_TYPE(at->symbol.st_info) == STT_FUNC && at->symbol.st_size >= sizeof(jump_t) &&
            strncmp(at->name, prefix, strlen(prefix)) == 0)
            write_jump(walk_address(&walk), at->name, replacement(at->name));
    }
    binary_close(&walk.binary);
}

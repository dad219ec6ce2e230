/* Reads an ELF file without running any of it. */
#ifndef TENON_CLI_BINARY_H
#define TENON_CLI_BINARY_H

#include <gelf.h>
#include <stdbool.h>

typedef struct {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
} binary_t;

/* False if the file cannot be read, or is not ELF. */
bool binary_open(binary_t *binary, const char *path);
void binary_close(binary_t *binary);

/* The first section of a type, such as SHT_DYNSYM; NULL if there is none. */
Elf_Scn *binary_section(Elf *elf, Elf64_Word type);

typedef struct {
    Elf *elf;
    Elf_Data *data;
    size_t names;
    int index;
    GElf_Sym symbol;
    const char *name;
} symbol_cursor_t;

/* Walks the defined symbols of SHT_DYNSYM or SHT_SYMTAB: `while (symbol_next(&cursor))`. */
symbol_cursor_t binary_symbols(Elf *elf, Elf64_Word table);
bool symbol_next(symbol_cursor_t *cursor);

#endif

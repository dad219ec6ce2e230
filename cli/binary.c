#include "cli/binary.h"

#include <fcntl.h>
#include <unistd.h>

bool binary_open(binary_t *binary, const char *path)
{
    elf_version(EV_CURRENT);
    binary->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (binary->fd < 0)
        return false;
    binary->elf = elf_begin(binary->fd, ELF_C_READ_MMAP, NULL);
    if (gelf_getehdr(binary->elf, &binary->header))
        return true;
    binary_close(binary);
    return false;
}

void binary_close(binary_t *binary)
{
    elf_end(binary->elf);
    close(binary->fd);
}

Elf_Scn *binary_section(Elf *elf, Elf64_Word type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    return NULL;
}

symbol_cursor_t binary_symbols(Elf *elf, Elf64_Word table)
{
    Elf_Scn *section = binary_section(elf, table);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return (symbol_cursor_t){0};
    return (symbol_cursor_t){
        .elf = elf, .data = elf_getdata(section, NULL), .names = header.sh_link};
}

bool symbol_next(symbol_cursor_t *cursor)
{
    while (gelf_getsym(cursor->data, ++cursor->index, &cursor->symbol)) {
        cursor->name = elf_strptr(cursor->elf, cursor->names, cursor->symbol.st_name);
        if (cursor->name && cursor->symbol.st_shndx != SHN_UNDEF)
            return true;
    }
    return false;
}

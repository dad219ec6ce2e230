/* Turns the template into a wrapper. Everything fits in the room that the template has reserved. */
#include "cli/wrap/rewrite.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/binary.h"

enum {
    MAX_SYMBOLS = 1024
};

extern const char wrap_template[], wrap_template_end[];

typedef struct {
    Elf_Scn *section;
    Elf_Data *data;
    GElf_Shdr header;
} section_t;

typedef struct {
    Elf *elf;
    section_t symbols;
    section_t versions;
    section_t names;
    size_t room; /* where in `names` the next name goes */
    int symbol_count;
} image_t;

static section_t edit(Elf_Scn *section)
{
    section_t opened = {.section = section, .data = elf_getdata(section, NULL)};
    gelf_getshdr(section, &opened.header);
    elf_flagdata(opened.data, ELF_C_SET, ELF_F_DIRTY);
    return opened;
}

static void shrink(section_t *section, size_t entries)
{
    section->header.sh_size = section->data->d_size = entries * section->header.sh_entsize;
    gelf_update_shdr(section->section, &section->header);
}

static const char *name_of(const image_t *image, const GElf_Sym *symbol)
{
    return (const char *)image->names.data->d_buf + symbol->st_name;
}

static Elf64_Word add_name(image_t *image, const char *name)
{
    size_t place = image->room;
    memcpy((char *)image->names.data->d_buf + place, name, strlen(name) + 1);
    image->room += strlen(name) + 1;
    return (Elf64_Word)place;
}

static GElf_Sym landmark(const image_t *image, const char *kind, const char *family)
{
    char name[256];
    snprintf(name, sizeof name, WRAP_PREFIX "%s%s", kind, family);
    symbol_cursor_t cursor = binary_symbols(image->elf, SHT_DYNSYM);
    while (symbol_next(&cursor) && strcmp(cursor.name, name) != 0)
        continue;
    return cursor.symbol;
}

/* The soname's entry becomes the dependency, and its long string the room for names. */
static void add_dependency(image_t *image, const char *path)
{
    section_t dynamic = edit(binary_section(image->elf, SHT_DYNAMIC));
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(dynamic.data, i, &entry); i++) {
        if (entry.d_tag != DT_SONAME)
            continue;
        image->room = entry.d_un.d_val;
        char *room = (char *)image->names.data->d_buf + image->room;
        memset(room, 0, strlen(room));
        gelf_update_dyn(dynamic.data, i, &(GElf_Dyn){DT_NEEDED, {add_name(image, path)}});
    }
}

static void append_symbol(image_t *image, GElf_Sym symbol, GElf_Versym version)
{
    gelf_update_sym(image->symbols.data, image->symbol_count, &symbol);
    gelf_update_versym(image->versions.data, image->symbol_count++, &version);
}

static void renumber_relocations(Elf *elf, const int *numbers)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Elf_Data *data = edit(section).data;
        GElf_Rela entry;
        for (int i = 0; gelf_getrela(data, i, &entry); i++) {
            entry.r_info =
                GELF_R_INFO(numbers[GELF_R_SYM(entry.r_info)], GELF_R_TYPE(entry.r_info));
            gelf_update_rela(data, i, &entry);
        }
    }
}

static void remove_landmarks(image_t *image)
{
    int numbers[MAX_SYMBOLS] = {0};
    GElf_Sym symbol;
    GElf_Versym version;
    for (int i = 0; i < MAX_SYMBOLS && gelf_getsym(image->symbols.data, i, &symbol); i++) {
        if (strncmp(name_of(image, &symbol), WRAP_PREFIX, strlen(WRAP_PREFIX)) == 0)
            continue;
        numbers[i] = image->symbol_count;
        append_symbol(image, symbol, *gelf_getversym(image->versions.data, i, &version));
    }
    renumber_relocations(image->elf, numbers);
}

static GElf_Sym symbol_for(image_t *image, const wrap_offer_t *offer)
{
    const tenon_family_t *family = known_families[offer->family];
    const tenon_version_t *version = family_version(family, offer->version);
    bool is_table = family->lookup == TENON_SYMBOL_IS_TABLE;
    GElf_Sym symbol =
        is_table ? landmark(image, "plan", "") : landmark(image, "entry_", family->name);
    symbol.st_name = add_name(image, version_symbol(version));
    if (is_table) {
        symbol.st_value = 0;
        symbol.st_size = version->size;
    }
    return symbol;
}

/* The table is two counts, the head of each bucket's chain, and each symbol's link in its chain. */
static void rebuild_hash(const image_t *image)
{
    section_t hash = edit(binary_section(image->elf, SHT_HASH));
    Elf32_Word *words = hash.data->d_buf;
    Elf32_Word bucket_count = words[0];
    Elf32_Word *buckets = words + 2;
    Elf32_Word *links = buckets + bucket_count;
    memset(buckets, 0, (bucket_count + words[1]) * sizeof *words);
    words[1] = (Elf32_Word)image->symbol_count;

    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(image->symbols.data, i, &symbol); i++) {
        Elf32_Word *bucket = &buckets[elf_hash(name_of(image, &symbol)) % bucket_count];
        links[i] = *bucket;
        *bucket = (Elf32_Word)i;
    }
}

static void store_plan(const image_t *image, const GElf_Sym *place, const wrap_plan_t *plan)
{
    section_t data = edit(elf_getscn(image->elf, place->st_shndx));
    memcpy((char *)data.data->d_buf + (place->st_value - data.header.sh_addr), plan, sizeof *plan);
}

static void rewrite(Elf *elf, wrap_plan_t plan)
{
    image_t image = {
        .elf = elf,
        .symbols = edit(binary_section(elf, SHT_DYNSYM)),
        .versions = edit(binary_section(elf, SHT_GNU_versym)),
    };
    image.names = edit(elf_getscn(elf, image.symbols.header.sh_link));
    add_dependency(&image, plan.plugin);

    GElf_Sym plan_place = landmark(&image, "plan", "");
    GElf_Sym offered[WRAP_MAX_OFFERS];
    for (int i = 0; i < plan.count; i++)
        offered[i] = symbol_for(&image, &plan.offers[i]);

    remove_landmarks(&image);
    plan.symbols =
        image.symbols.header.sh_addr + (size_t)image.symbol_count * image.symbols.header.sh_entsize;
    for (int i = 0; i < plan.count; i++)
        append_symbol(&image, offered[i], VER_NDX_GLOBAL);
    shrink(&image.symbols, (size_t)image.symbol_count);
    shrink(&image.versions, (size_t)image.symbol_count);
    rebuild_hash(&image);
    store_plan(&image, &plan_place, &plan);
}

bool write_wrapper(int fd, const wrap_plan_t *plan, tenon_error_t *error)
{
    for (const char *next = wrap_template; next < wrap_template_end;) {
        ssize_t written = write(fd, next, (size_t)(wrap_template_end - next));
        if (written < 0) {
            snprintf(error->text, sizeof error->text, "%s", strerror(errno));
            return false;
        }
        next += written;
    }

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_RDWR, NULL);
    if (elf) {
        elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
        rewrite(elf, *plan);
    }
    bool written = elf && elf_update(elf, ELF_C_WRITE) >= 0;
    if (!written)
        snprintf(error->text, sizeof error->text, "%s", elf_errmsg(-1));
    elf_end(elf);
    return written;
}

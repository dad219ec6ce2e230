/* Turns the template into a wrapper. The template has reserved room for the symbols and names. */
#include "cli/wrap/rewrite.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/binary.h"
#include "cli/families.h"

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
    size_t room_end;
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
    image->room += strlen(name) + 1;
    if (image->room > image->room_end)
        return 0;
    memcpy((char *)image->names.data->d_buf + place, name, strlen(name) + 1);
    return (Elf64_Word)place;
}

static bool is_entry_point(const char *name)
{
    return strncmp(name, WRAP_PREFIX, strlen(WRAP_PREFIX)) == 0;
}

static GElf_Sym entry_point(const image_t *image, int offer)
{
    symbol_cursor_t cursor = binary_symbols(image->elf, SHT_DYNSYM);
    while (symbol_next(&cursor) && !(is_entry_point(cursor.name) &&
                                     strtol(cursor.name + strlen(WRAP_PREFIX), NULL, 8) == offer))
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
        image->room_end = image->room + strlen(room);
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

static void remove_entry_points(image_t *image)
{
    int numbers[MAX_SYMBOLS] = {0};
    GElf_Sym symbol;
    GElf_Versym version;
    for (int i = 0; i < MAX_SYMBOLS && gelf_getsym(image->symbols.data, i, &symbol); i++) {
        if (is_entry_point(name_of(image, &symbol)))
            continue;
        numbers[i] = image->symbol_count;
        append_symbol(image, symbol, *gelf_getversym(image->versions.data, i, &version));
    }
    renumber_relocations(image->elf, numbers);
}

static GElf_Sym symbol_for(image_t *image, const wrapper_t *wrapper, int number)
{
    const wrap_offer_t *offer = &wrapper->manifest.offers[number];
    const tenon_family_t *family = wrapper->modules[offer->module]->family;
    const tenon_version_t *version = family_version(family, offer->version);
    GElf_Sym symbol = entry_point(image, number);
    symbol.st_name = add_name(image, wrapper->symbols[number]);
    if (family->lookup == TENON_SYMBOL_IS_TABLE) {
        symbol.st_info = GELF_ST_INFO(STB_GLOBAL, STT_OBJECT);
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

/* The cargo's section is alone in the last segment. Both move to the end of the file, and grow. */
static void stow(Elf *elf, void *cargo, size_t size)
{
    GElf_Phdr segment = {.p_align = 1}, candidate;
    int last = 0;
    for (int i = 0; gelf_getphdr(elf, i, &candidate); i++) {
        if (candidate.p_type == PT_LOAD) {
            segment = candidate;
            last = i;
        }
    }
    size_t end = (size_t)(wrap_template_end - wrap_template);
    segment.p_offset = end + (segment.p_offset - end) % segment.p_align;
    segment.p_filesz = segment.p_memsz = size;
    segment.p_flags = PF_R;
    gelf_update_phdr(elf, last, &segment);

    GElf_Shdr header;
    for (Elf_Scn *it = NULL; (it = elf_nextscn(elf, it));) {
        if (!gelf_getshdr(it, &header) || header.sh_addr != segment.p_vaddr)
            continue;
        section_t section = edit(it);
        section.data->d_buf = cargo;
        header.sh_size = section.data->d_size = size;
        header.sh_offset = segment.p_offset;
        header.sh_flags = SHF_ALLOC;
        gelf_update_shdr(it, &header);
    }
}

/* False if the names do not fit. */
static bool rewrite(Elf *elf, const wrapper_t *wrapper, wrap_manifest_t *manifest)
{
    image_t image = {
        .elf = elf,
        .symbols = edit(binary_section(elf, SHT_DYNSYM)),
        .versions = edit(binary_section(elf, SHT_GNU_versym)),
    };
    image.names = edit(elf_getscn(elf, image.symbols.header.sh_link));
    add_dependency(&image, manifest->plugin);

    GElf_Sym offered[WRAP_MAX_OFFERS];
    for (int i = 0; i < wrapper->manifest.offer_count; i++)
        offered[i] = symbol_for(&image, wrapper, i);

    remove_entry_points(&image);
    manifest->symbols =
        image.symbols.header.sh_addr + (size_t)image.symbol_count * image.symbols.header.sh_entsize;
    for (int i = 0; i < wrapper->manifest.offer_count; i++)
        append_symbol(&image, offered[i], VER_NDX_GLOBAL);
    shrink(&image.symbols, (size_t)image.symbol_count);
    shrink(&image.versions, (size_t)image.symbol_count);
    rebuild_hash(&image);
    return image.room <= image.room_end;
}

/* The manifest, followed by the modules' files. NULL if one cannot be read. */
static wrap_manifest_t *load_cargo(const wrapper_t *wrapper, size_t *size, tenon_error_t *error)
{
    char *cargo = NULL;
    uint64_t sizes[WRAP_MAX_OFFERS] = {0};
    FILE *out = open_memstream(&cargo, size);
    bool is_whole = out && fwrite(&wrapper->manifest, sizeof wrapper->manifest, 1, out) == 1;
    for (int i = 0; is_whole && i < wrapper->manifest.module_count; i++) {
        binary_t module;
        snprintf(error->text, sizeof error->text, "cannot read %s", wrapper->modules[i]->path);
        if (!(is_whole = binary_open(&module, wrapper->modules[i]->path)))
            break;
        const char *bytes = elf_rawfile(module.elf, &sizes[i]);
        is_whole = bytes && fwrite(bytes, sizes[i], 1, out) == 1;
        binary_close(&module);
    }
    if (!out || fclose(out) != 0 || !is_whole) {
        free(cargo);
        return NULL;
    }
    wrap_manifest_t *manifest = (wrap_manifest_t *)cargo;
    memcpy(manifest->module_sizes, sizes, sizeof sizes);
    return manifest;
}

bool write_wrapper(int fd, const wrapper_t *wrapper, tenon_error_t *error)
{
    for (const char *next = wrap_template; next < wrap_template_end;) {
        ssize_t written = write(fd, next, (size_t)(wrap_template_end - next));
        if (written < 0) {
            snprintf(error->text, sizeof error->text, "%s", strerror(errno));
            return false;
        }
        next += written;
    }

    size_t size;
    wrap_manifest_t *cargo = load_cargo(wrapper, &size, error);
    if (!cargo)
        return false;
    Elf *elf = elf_begin(fd, ELF_C_RDWR, NULL);
    bool fits = true;
    if (elf) {
        elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
        fits = rewrite(elf, wrapper, cargo);
        stow(elf, cargo, size);
    }
    bool written = elf && fits && elf_update(elf, ELF_C_WRITE) >= 0;
    if (!written)
        snprintf(error->text, sizeof error->text, "%s",
                 fits ? elf_errmsg(-1) : "the names of its tables are too long");
    elf_end(elf);
    free(cargo);
    return written;
}

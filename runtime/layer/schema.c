/* Writes a family's description as JSON, so that a trace can be read without its spec. */
#include "tracer.h"

#include <inttypes.h>
#include <stdlib.h>

/* The types written so far. One refers to another by its place here, always an earlier one. */
typedef struct {
    FILE *out;
    const tenon_type_t **types;
    long count;
    bool has_failed;
} writer_t;

static long number_of(const writer_t *writer, const tenon_type_t *type)
{
    long number = writer->count - 1;
    while (number >= 0 && writer->types[number] != type)
        number--;
    return number;
}

static const char *comma(long index)
{
    return index ? "," : "";
}

static void write_type(writer_t *writer, const tenon_type_t *type)
{
    if (!type || number_of(writer, type) >= 0)
        return;
    for (uint32_t i = 0; i < type->item_count; i++)
        write_type(writer, type->items[i].type);

    const tenon_type_t **types =
        reallocarray((void *)writer->types, (size_t)writer->count + 1, sizeof(tenon_type_t *));
    if (!types) {
        writer->has_failed = true;
        return;
    }
    fprintf(writer->out, "%s\n{\"form\":%d,\"size\":%u,\"items\":[", comma(writer->count),
            (int)type->form, type->size);
    writer->types = types;
    types[writer->count++] = type;
    for (uint32_t i = 0; i < type->item_count; i++) {
        const tenon_item_t *item = &type->items[i];
        fprintf(writer->out, "%s[\"%s\",%" PRId64 ",%ld,%u]", comma(i), item->name, item->value,
                number_of(writer, item->type), item->size);
    }
    fputs("]}", writer->out);
}

static void write_site(const writer_t *writer, const tenon_site_t *site)
{
    fprintf(writer->out,
            "\n{\"name\":\"%s\",\"traits\":%u,\"ok\":%" PRId64 ",\"busy\":%" PRId64 ",\"params\":[",
            site->name, site->traits, site->ok, site->busy);
    for (uint32_t i = 0; i < site->param_count; i++) {
        const tenon_param_t *param = &site->params[i];
        fprintf(writer->out, "%s[\"%s\",%ld,%ld,%u,%u,%u,%u]", comma(i), param->name,
                number_of(writer, param->type), number_of(writer, param->target), param->roles,
                param->kinds, param->length, param->length_in);
    }
    fputs("]}", writer->out);
}

/* Nothing needs escaping: the generator admits only letters, digits, '_' and ' ' in names. */
bool tenon_write_schema(FILE *out, const tenon_schema_t *schema)
{
    writer_t writer = {.out = out};
    fprintf(out, "{\"family\":\"%s\",\"kinds\":[", schema->family);
    for (uint32_t i = 0; i < schema->kind_count; i++)
        fprintf(out, "%s\n{\"name\":\"%s\",\"request\":%s}", comma(i), schema->kinds[i].name,
                schema->kinds[i].is_request ? "true" : "false");

    fputs("],\"types\":[", out);
    for (uint32_t i = 0; i < schema->site_count; i++) {
        for (uint32_t j = 0; j < schema->sites[i].param_count; j++) {
            write_type(&writer, schema->sites[i].params[j].type);
            write_type(&writer, schema->sites[i].params[j].target);
        }
    }

    fputs("],\"sites\":[", out);
    for (uint32_t i = 0; i < schema->site_count; i++) {
        fputs(comma(i), out);
        write_site(&writer, &schema->sites[i]);
    }
    fputs("]}\n", out);
    free((void *)writer.types);
    return !writer.has_failed && !ferror(out);
}

-- Real calls, under ASan, through the conversions that the invented libraries do not reach.
local Program = require("support.program")

local PRELUDE = [[
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#pragma GCC diagnostic ignored "-Wunused-parameter"
const char *__asan_default_options(void) { return "detect_stack_use_after_return=1"; }
#define AS(host, plugin, table) \
    TENON_TABLE(demo, host, ladder = tenon_open(TENON_FAMILY(demo), plugin, &table, NULL), NULL)
static tenon_ladder_t *ladder;
]]

local function passes(files, source)
  local program <close> = Program.new(files)
  assert.equal(
    "done",
    program:run(PRELUDE .. source .. 'tenon_close(ladder); printf("done"); }', "-pthread")
  )
end

local CONFIG = {
  ["v1.lua"] = [[
struct "config_v{N}_t" { field "int depth" }
slot "demo_result_t add(const config_v{N}_t *config)" { kept = { "config" } }
]],
  ["v2.lua"] = 'struct "config_v{N}_t" { field "int lanes" { after = false, default = "1" } }',
  ["v3.lua"] = 'struct "config_v{N}_t" { field "long depth" }',
}

describe("a kept copy", function()
  it("stands for one object of the host's, from any thread and through two steps", function()
    passes(
      CONFIG,
      [[
size_t __sanitizer_get_current_allocated_bytes(void);
static const config_v1_t *kept[4][200];
static config_v3_t configs[4][200];
static const demo_v3_t *host;
static _Thread_local const config_v1_t *last;
static demo_result_t add(const config_v1_t *config) { return last = config, OK; }
static void *work(void *row)
{
    for (int i = 0; i < 200; i++) {
        configs[(long)row][i].depth = (long)row * 1000 + i;
        assert(host->add(&configs[(long)row][i]) == OK);
        kept[(long)row][i] = last;
    }
    return NULL;
}
int main(void) {
    static const demo_v1_t plugin = {add};
    host = AS(3, 1, plugin);
    pthread_t threads[4];
    for (long row = 0; row < 4; row++)
        pthread_create(&threads[row], NULL, work, (void *)row);
    for (int row = 0; row < 4; row++)
        pthread_join(threads[row], NULL);
    for (int i = 0; i < 800; i++)
        assert(kept[i / 200][i % 200]->depth == i / 200 * 1000 + i % 200);

    size_t before = __sanitizer_get_current_allocated_bytes();
    for (int depth = 0; depth < 1000; depth++) {
        configs[1][1].depth = depth;
        assert(host->add(&configs[1][1]) == OK && last == kept[1][1] && last->depth == depth);
    }
    assert(__sanitizer_get_current_allocated_bytes() == before);
    assert(host->add(NULL) == OK && !last);
]]
    )
  end)

  it("lasts through the plugin's destructors, and is freed with its library", function()
    local program <close> = Program.new(CONFIG)
    program:build(
      "plugin.so",
      [[
static const config_v1_t *kept;
static demo_result_t add(const config_v1_t *config) { return kept = config, OK; }
__attribute__((destructor)) static void stop(void) { printf("%d ", kept->depth); }
static const demo_v1_t plugin = {add};
TENON_EXPORT(demo, 1, plugin);]],
      "-fsanitize=address"
    )
    local output = program:run(PRELUDE .. [[
#include <dlfcn.h>
int main(void) {
    static const config_v3_t config = {1, 42};
    void *library = dlopen("./plugin.so", RTLD_NOW);
    ((const demo_v3_t *)dlsym(library, "demoPlugin_v3"))->add(&config);
    (void)ladder;
    dlclose(library);
    printf("closed");
}]])
    assert.equal("42 closed", output)
  end)

  it("is also made of a stand-in, and of a scalar that becomes an array", function()
    passes(
      {
        ["v1.lua"] = 'struct "hint_t" { field "int a" }\nslot "demo_result_t put(int key)"',
        ["v2.lua"] = [[
slot "demo_result_t put(int n, const int *keys, const int *tags, const hint_t *hint)" {
  was = { keys = "key" },
  length = { keys = "n", tags = "n" },
  kept = { "keys" },
  default = { n = "1", tags = "5", hint = "&(hint_t){9}" },
}]],
      },
      [[
static const int *keys[2], *tags;
static const hint_t *hint;
static demo_result_t put(int n, const int *k, const int *t, const hint_t *h)
{
    return keys[*k] = k, tags = t, hint = h, OK;
}
int main(void) {
    static const demo_v2_t plugin = {put};
    const demo_v1_t *host = AS(1, 2, plugin);
    assert(host->put(0) == OK && host->put(1) == OK);
    assert(*keys[0] == 0 && *keys[1] == 1 && *tags == 5 && hint->a == 9);
]]
    )
  end)
end)

it("writes back only what the plugin wrote or had", function()
  passes(
    {
      ["v1.lua"] = [[
struct "part_v{N}_t" { field "int a" }
struct "box_v{N}_t" { field "part_v{N}_t parts[2]" }
slot "demo_result_t get(part_v{N}_t *part, int *age)" { out = { "part", "age" } }
slot "demo_result_t edit(box_v{N}_t *box)" { inout = { "box" } }
slot "demo_result_t list(part_v{N}_t *parts, int *n)" {
  out = { "parts" }, inout = { "n" }, length = { parts = "*n" },
}]],
      ["v2.lua"] = [[
struct "part_v{N}_t" { field "int b[2]" { default = "3" } }
slot "demo_result_t get(part_v{N}_t *part, size_t *age, char text[4])" {
  out = { "text" }, default = { text = "NULL" },
}]],
    },
    [[
static demo_result_t answer;
static demo_result_t get(part_v1_t *part, int *age) { return answer; }
static demo_result_t edit(box_v1_t *box) { return box->parts[1].a++, OK; }
static demo_result_t list(part_v1_t *parts, int *n) { return *n = 1, parts ? parts->a = 8 : 0, OK; }
int main(void) {
    static const demo_v1_t plugin = {get, edit, list};
    const demo_v2_t *host = AS(2, 1, plugin);
    part_v2_t part = {1, {2, 2}};
    size_t age = SIZE_MAX;
    char text[4] = "old";
    answer = OTHER;
    assert(host->get(&part, &age, text) == OTHER);
    assert(part.a == 1 && part.b[1] == 2 && age == SIZE_MAX && text[0] == 'o');
    answer = OK, age = 6;
    assert(host->get(&part, &age, text) == OK);
    assert(part.a == 0 && part.b[1] == 3 && age == 6 && !text[0]);

    box_v2_t box = {{{1, {7, 7}}, {2, {8, 8}}}};
    assert(host->edit(&box) == OK && box.parts[1].a == 3 && box.parts[1].b[0] == 8);

    int n = -99;
    assert(host->list(NULL, &n) == OK && n == 1);
    n = 2;
    assert(host->list(box.parts, &n) == OK && box.parts[0].a == 8 && box.parts[1].a == 3);
]]
  )
end)

it("keeps a struct's own size and version, and its strict fields, right in an output", function()
  passes(
    {
      ["v1.lua"] = [[
struct "info_v{N}_t" {
  size_member = "size", version_member = "version",
  field "int size", field "int version", field "int a",
}
slot "demo_result_t get(info_v{N}_t *info)" { out = { "info" } }
slot "demo_result_t set(const info_v{N}_t *info)" { borrowed = { "info" } }]],
      ["v2.lua"] = 'struct "info_v{N}_t" { field "int lanes" { default = "4", strict = true } }',
    },
    [[
static demo_result_t set(const info_v2_t *info)
{
    return info->size == sizeof *info && info->version == 2 ? OK : OTHER;
}
static demo_result_t get(info_v2_t *info) { return info->a = 5, set(info); }
int main(void) {
    static const demo_v2_t plugin = {get, set};
    const demo_v1_t *host = AS(1, 2, plugin);
    info_v1_t info;
    assert(host->get(&info) == OK && info.size == sizeof info && info.version == 1 && info.a == 5);
    assert(host->set(&info) == OK);
    info.size = 8;
    assert(host->set(&info) == BIG);
]]
  )
end)

it("tells a refusal from success, whatever the slot returns", function()
  passes(
    {
      ["family.lua"] = [[
family "demo" {
  table = "demo_v{N}_t", symbol = "demoPlugin_v{N}",
  result = { type = "const char *", ok = "NULL", unsupported = '"no"', out_of_range = '"big"' },
}]],
      ["v1.lua"] = [[
slot "const char *run(int n)"
slot "uint32_t find(void)" { failure = "-1" }
slot "void drop(int n)" { failure = "exit(printf(\"done\") < 0)" }]],
      ["v2.lua"] = [[
slot "const char *run(long n)"
slot "uint64_t find(void)"
slot "void drop(long n)"
slot "const char *more(void)" { missing = "unsupported" }
slot "bool flush(void)" { missing = "succeed", failure = "false", returns = "true" }]],
    },
    [[
static const char *run(int n) { return NULL; }
static uint32_t find(void) { return -1; }
static void drop(int n) {}
int main(void) {
    static const demo_v1_t plugin = {run, find, drop};
    const demo_v2_t *host = AS(2, 1, plugin);
    assert(!host->run(1) && !strcmp(host->run(1L << 40), "big") && !strcmp(host->more(), "no"));
    assert(host->find() == UINT64_MAX && host->flush());
    host->drop(1L << 40);
    abort();
]]
  )
end)

it("leaves the outputs of a call that returns its failure", function()
  passes(
    {
      ["v1.lua"] = [[
struct "item_v{N}_t" { field "int a" }
slot "bool next(item_v{N}_t *item)" { out = { "item" }, failure = "false" }
slot "void *take(item_v{N}_t *item)" { out = { "item" }, failure = "NULL" }]],
      ["v2.lua"] = 'struct "item_v{N}_t" { field "int b" { default = "1" } }',
    },
    [[
static bool has_more;
static bool next(item_v1_t *item) { return has_more; }
static void *take(item_v1_t *item) { return NULL; }
int main(void) {
    static const demo_v1_t plugin = {next, take};
    const demo_v2_t *host = AS(2, 1, plugin);
    item_v2_t item = {7, 8};
    assert(!host->next(&item) && !host->take(&item) && item.a == 7 && item.b == 8);
    has_more = true;
    assert(host->next(&item) && item.a == 0 && item.b == 1);
]]
  )
end)

it("sets a count before the array that it counts, and converts a constant matrix", function()
  passes(
    {
      ["v1.lua"] = [[slot "demo_result_t load(const int m[2][2])" { borrowed = { "m" } }]],
      ["v2.lua"] = [[
slot "demo_result_t load(const long m[2][2])"
slot "demo_result_t list(int *ids, int *n)" {
  out = { "ids", "n" }, length = { ids = "*n" }, missing = "succeed",
}]],
    },
    [[
static demo_result_t load(const int m[2][2]) { return m[1][1] == 4 ? OK : OTHER; }
int main(void) {
    static const demo_v1_t plugin = {load};
    const demo_v2_t *host = AS(2, 1, plugin);
    int ids[1], n = 1000;
    assert(host->list(ids, &n) == OK && n == 0);
    assert(host->load((const long[2][2]){{1, 2}, {3, 4}}) == OK);
]]
  )
end)

it("has a stub that compiles where only the adapters can name a failure", function()
  local program <close> = Program.new {
    ["v1.lua"] = 'slot "const int *run(int n)" { failure = "&refused" }',
    ["v2.lua"] = 'slot "const int *run(long n)"',
    ["v2.c"] = "static const int refused = 1;",
  }
  program:build("stub.so", '#include "out/demo_stub.c"')
end)

it("runs the failure of a slot without a result when the plugin reports an error", function()
  passes(
    {
      ["v1.lua"] = 'slot "void drop(int n)" { failure = \'exit(printf("done") < 0)\' }',
      ["v2.lua"] = 'slot "demo_result_t drop(int n)" { returns = "OK" }',
    },
    [[
static demo_result_t drop(int n) { return n ? OTHER : OK; }
int main(void) {
    static const demo_v2_t plugin = {drop};
    AS(1, 2, plugin)->drop(1);
    abort();
]]
  )
end)

it("shortens text at its end, and bytes only where the rest is zeros", function()
  passes(
    {
      ["v1.lua"] = [[
struct "peer_v{N}_t" { field "char name[4]", field "char handle[4]", field "char pin[4]" }
slot "demo_result_t meet(peer_v{N}_t peer)"]],
      ["v2.lua"] = 'struct "peer_v{N}_t" { field "char name[8]", field "char handle[8]", field "char pin[8]" }',
    },
    [[
static demo_result_t meet(peer_v1_t peer) { return peer.handle[3] == 'd' ? OK : OTHER; }
int main(void) {
    static const demo_v1_t plugin = {meet};
    const demo_v2_t *host = AS(2, 1, plugin);
    assert(host->meet((peer_v2_t){"a\0 rest", "abcd", "abc"}) == OK);
    assert(host->meet((peer_v2_t){"a", "a\0cde", ""}) == BIG);
    assert(host->meet((peer_v2_t){"a", "", "a\0cde"}) == BIG);
    assert(host->meet((peer_v2_t){"a", "", "abcd"}) == BIG);
]]
  )
end)

it("moves a pointer into a struct's own array along with the struct", function()
  passes(
    {
      ["v1.lua"] = [[
struct "label_v{N}_t" { field "char *text", field "char room[8]" }
struct "note_v{N}_t" { field "int n", field "void *cursor", field "char data[]" { length = "n" } }
struct "box_v{N}_t" { field "label_v{N}_t label" }
slot "demo_result_t get(box_v{N}_t *box, int fixed)" { out = { "box" }, length = { box = "1" } }
slot "demo_result_t put(note_v{N}_t *note)" { inout = { "note" } }
slot "demo_result_t hold(const label_v{N}_t *label)" { kept = { "label" } }]],
      ["v2.lua"] = [[
struct "label_v{N}_t" { field "long id" { after = false, default = "0" } }
struct "note_v{N}_t" { field "long id" { after = false, default = "0" } }]],
    },
    [[
static const label_v1_t *held;
static demo_result_t get(box_v1_t *box, int fixed)
{
    return box->label.text = fixed ? "fixed" : strcpy(box->label.room, "own"), OK;
}
static demo_result_t put(note_v1_t *note)
{
    *(char *)note->cursor = 'x';
    return note->cursor = (char *)note->cursor + 1, OK;
}
static demo_result_t hold(const label_v1_t *label) { return held = label, OK; }
int main(void) {
    static const demo_v1_t plugin = {get, put, hold};
    const demo_v2_t *host = AS(2, 1, plugin);
    box_v2_t box;
    assert(host->get(&box, 1) == OK && !strcmp(box.label.text, "fixed"));
    assert(host->get(&box, 0) == OK && box.label.text == box.label.room);
    assert(host->hold(&box.label) == OK && !strcmp(held->text, "own"));
    note_v2_t *note = calloc(1, sizeof *note + 40);
    note->n = 40, note->cursor = note->data + 39;
    assert(host->put(note) == OK && note->data[39] == 'x' && note->cursor == note->data + 40);
    free(note);
]]
  )
end)

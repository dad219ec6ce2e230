-- Real calls through the shims of declarations that are legal, and rare.
local shell = require("support.shell")
local spec = require("support.spec")

local FILES = {
  ["v1.lua"] = [[
struct "seal_t" { field "const int id" }
struct "box_v{N}_t" {
  field "const char tag[4]", field "volatile char mark[4]", field "seal_t seal", field "int x",
}
struct "struct box_v{N}" { field "short y" }
slot "demo_result_t read(int *values)" { out = { "values" } }
slot "demo_result_t open(void)"
slot "demo_result_t ship(const box_v{N}_t *box, const struct box_v{N} *other, int from)" {
  borrowed = { "box", "other" },
}
struct "query_t" { field "int n", field "int found" }
slot "demo_result_t list(const query_t *q, int *keys, int *n)" {
  out = { "keys", "n" }, length = { keys = "q->n" },
}
slot "demo_result_t find(const query_t *q, int *keys, int n, int u)" {
  out = { "keys" }, length = { keys = "q->n * 1u" },
}
]],
  ["v2.lua"] = [[
struct "box_v{N}_t" { field "int twice" { after = false, default = "from->x * 2" } }
struct "struct box_v{N}" { field "long y" }
slot "demo_result_t read(int n, int *values)" { length = { values = "n" }, default = { n = "1" } }
slot "demo_result_t open(const char *mode, size_t limit, unsigned char depth)" {
  default = { mode = '"rw"', limit = "-1", depth = "0" },
  strict = { "mode", "limit" },
  max = { depth = "255" },
}
slot "demo_result_t list(const query_t *q, long *keys, int *n)"
slot "demo_result_t find(const query_t *query, long *keys, int found, int unit)" {
  was = { query = "q", found = "n", unit = "u" },
}
]],
}

local PROGRAM = [[
#include <assert.h>
#include <string.h>
#include "demo.h"

static demo_result_t read_one(int *value) { return ++*value, OK; }
static demo_result_t open_plain(void) { return OK; }
static demo_result_t ship(const box_v2_t *box, const struct box_v2 *other, int from)
{
    assert(!strcmp(box->tag, "abc") && box->mark[1] == 'n' && box->seal.id == 5);
    assert(box->twice == 14 && other->y == 9 && from == 3);
    return OK;
}

static demo_result_t list(const query_t *q, int *keys, int *n)
{
    for (*n = 0; *n < q->n; ++*n)
        keys[*n] = 10 + *n;
    return OK;
}
static demo_result_t find_old(const query_t *q, int *keys, int n, int u)
{
    return (void)u, list(q, keys, &n);
}
static demo_result_t find_new(const query_t *query, long *keys, int found, int unit)
{
    for (int i = 0; i < query->n; i++)
        keys[i] = found + unit * i;
    return OK;
}

int main(void)
{
    static const demo_v1_t old = {
        .read = read_one, .open = open_plain, .list = list, .find = find_old};
    static const demo_v2_t new = {.ship = ship, .find = find_new};
    const demo_v2_t *up = tenon_table(tenon_open(TENON_FAMILY(demo), 1, &old, NULL), 2, NULL);
    const demo_v1_t *down = tenon_table(tenon_open(TENON_FAMILY(demo), 2, &new, NULL), 1, NULL);

    int values[3] = {0};
    assert(up->read(3, values) == NO && up->read(0, values) == OK && values[0] == 0);
    assert(up->read(1, values) == OK && values[0] == 1);

    char mode[] = "rw";
    assert(up->open(mode, SIZE_MAX, 255) == OK && up->open(mode, 1, 0) == NO);
    assert(up->open("r", SIZE_MAX, 0) == NO && up->open(NULL, SIZE_MAX, 0) == NO);

    assert(down->ship(&(box_v1_t){"abc", "mn", {5}, 7}, &(struct box_v1){9}, 3) == OK);

    /* In a length, the member n and the suffix u are not the parameters n and u. */
    const query_t three = {.n = 3, .found = 1};
    long listed[4] = {0}, found[4] = {0};
    int n, narrow[4] = {0};
    assert(up->list(&three, listed, &n) == OK && n == 3 && listed[2] == 12 && !listed[3]);
    assert(up->find(&three, found, 0, 0) == OK && found[2] == 12 && !found[3]);
    assert(down->find(&three, narrow, 5, 2) == OK && narrow[2] == 9 && !narrow[3]);
}
]]

for _, compiler in ipairs { "gcc", "clang" } do
  it("compiles them without a warning and converts them, with " .. compiler, function()
    local folder = spec.write(FILES)
    finally(function()
      shell.remove(folder)
    end)
    assert.same({ status = 0, out = "", err = "" }, spec.generate(folder))
    shell.write(folder .. "/main.c", PROGRAM)
    spec.compile(folder, { compiler, "-DTENON_LADDERS=2", "main.c", "out/demo_shims.c" })
    shell.check { "./a.out", cwd = folder }
  end)
end

it("takes an empty name for the output folder as wrong usage", function()
  local sample = os.getenv("TENON_SOURCE") .. "/tests/generator/sampler"
  -- With no such spec, nothing could be written even if the name were let through.
  local result = shell.run { os.getenv("TENON_GEN"), "generate", sample .. "-absent", "-o", "" }
  assert.same({ 2, "tenon-gen: the folder's name is empty\n" }, { result.status, result.err })
end)

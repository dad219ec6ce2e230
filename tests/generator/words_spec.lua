-- Real calls, under ASan, through the words for what a value means and for what a version adds.
local Program = require("support.program")

local PRELUDE = [[
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#pragma GCC diagnostic ignored "-Wunused-parameter"
const char *__asan_default_options(void) { return "detect_stack_use_after_return=1"; }
#define AS(host, plugin, ...) (tenon_close(ladder), \
    ladder = tenon_open(TENON_FAMILY(demo), plugin, memcpy(table, \
        &(demo_v##plugin##_t){__VA_ARGS__}, sizeof(demo_v##plugin##_t)), NULL), \
    TENON_TABLE(demo, host, ladder, NULL))
static tenon_ladder_t *ladder;
static void *table[16];
static long seen, calls;
]]

local function passes(v1, v2, source)
  local program <close> = Program.new { ["v1.lua"] = v1, ["v2.lua"] = v2 }
  local ending = 'tenon_close(ladder); printf("done%.0ld", 0 * seen * calls); }'
  assert.equal("done", program:run(PRELUDE .. source .. ending, "-pthread"))
end

describe("a tagged union", function()
  it("takes its tag from the struct that holds it, in arrays too", function()
    passes(
      [[
enum "kind_t" { "SMALL", "TEXT", missing = "succeed" }
union "value_t" {
  chosen_by = "kind",
  field "short small" { when = { "SMALL" } },
  field "const char *text" { when = { "TEXT" } },
}
struct "item_t" { field "kind_t kind", field "value_t value" }
slot "demo_result_t put(const item_t *items, int n)" { borrowed = { "items" }, length = { items = "n" } }
]],
      [[
enum "kind_t" { "REAL" }
union "value_t" { field "long small", field "double real" { when = { "REAL" } } }
]],
      [[
static demo_result_t put(const item_v1_t *items, int n)
{ return calls++, seen = items[0].value.small + (long)strlen(items[1].value.text), OK; }
int main(void) {
    const demo_v2_t *host = AS(2, 1, put);
    item_v2_t items[] = {{SMALL, {.small = -9}}, {TEXT, {.text = "four"}}};
    assert(host->put(items, 2) == OK && seen == -5);
    items[0].value.small = 1 << 20;
    assert(host->put(items, 2) == BIG);
    items[0].kind = REAL; /* one element cannot be dropped */
    assert(host->put(items, 2) == NO && calls == 1);
]]
    )
  end)

  it("keeps the host's new fields only while the plugin keeps the arm", function()
    passes(
      [[
enum "kind_t" { "A", "B" }
struct "event_t" {
  chosen_by = "kind",
  field "kind_t kind",
  arm "a" { when = { "A" }, field "int x" },
  arm "b" { when = { "B" }, field "int y" },
  field "int last",
}
slot "demo_result_t edit(event_t *event)" { inout = { "event" } }
]],
      [[
struct "event_t" {
  arm "first" { was = "a", field "int more" { default = "1" } },
  arm "b" { field "int more" { default = "2" } },
}
]],
      [[
static demo_result_t edit(event_v1_t *event) { return event->kind = seen, event->a.x++, event->last++, OK; }
int main(void) {
    const demo_v2_t *host = AS(2, 1, edit);
    event_v2_t event = {A, .first = {5, 77}, 8};
    assert(host->edit(&event) == OK && event.first.x == 6 && event.first.more == 77 && event.last == 9);
    seen = B;
    assert(host->edit(&event) == OK && event.kind == B && event.b.y == 7 && event.b.more == 2);
    event.kind = 9;
    assert(host->edit(&event) == NO);
]]
    )
  end)
end)

describe("a value that one version lacks", function()
  it("is refused as an output, and behind a pointer to an unchanged struct", function()
    passes(
      [[
enum "mode_t_" { "READ", "WRITE" }
struct "open_t" { field "mode_t_ mode" }
slot "demo_result_t open(const open_t *how)" { borrowed = { "how" } }
slot "demo_result_t mode(mode_t_ *mode)" { out = { "mode" } }
]],
      'enum "mode_t_" { "APPEND", missing = "unsupported" }',
      [[
static demo_result_t open_(const open_t *how) { return seen = how->mode, OK; }
static demo_result_t mode(mode_t_ *mode) { return *mode = seen, OK; }
int main(void) {
    const demo_v2_t *host = AS(2, 1, open_, mode);
    assert(host->open(&(open_t){WRITE}) == OK && host->open(&(open_t){APPEND}) == NO && seen == WRITE);
    const demo_v1_t *old = AS(1, 2, open_, mode);
    mode_t_ got = READ;
    assert(old->mode(&got) == OK && got == WRITE);
    seen = APPEND;
    assert(old->mode(&got) == NO && got == WRITE);
]]
    )
  end)

  it("is cleared from a mask, and the host's own bits survive an inout", function()
    passes(
      [[
constant "CAN_READ = 1"
constant "CAN_WRITE = 2"
slot "demo_result_t ask(unsigned char wanted, unsigned *granted)" {
  inout = { "granted" },
  mask = { wanted = "CAN_*", granted = "CAN_*" },
}
]],
      'constant "CAN_MAP = 0x100"\nslot "demo_result_t ask(long wanted, unsigned *granted)"',
      [[
static demo_result_t ask(unsigned char wanted, unsigned *granted)
{ return seen = *granted, *granted = wanted, OK; }
static demo_result_t ask_v2(long wanted, unsigned *granted) { return *granted = CAN_MAP | CAN_READ, OK; }
int main(void) {
    unsigned granted = CAN_MAP | CAN_READ;
    assert(AS(2, 1, ask)->ask(CAN_MAP | CAN_WRITE, &granted) == OK);
    assert(seen == CAN_READ && granted == (CAN_MAP | CAN_WRITE));
    granted = 0;
    assert(AS(1, 2, ask_v2)->ask(0, &granted) == OK && granted == CAN_READ);
]]
    )
  end)
end)

it("turns numbers into any strings and back, and refuses the rest", function()
  passes(
    [[
slot "demo_result_t set(int unit)"
slot "demo_result_t get(int *unit)" { out = { "unit" } }
]],
    [[
slot "demo_result_t set(const char *unit)"
slot "demo_result_t get(const char **unit)"
strings "unit" { "", "m", "mm", "mmm = -4", "mmmm", "mmmmm", "µ\"m*/ = 9", "metre = 1" }
]],
    [[
static const char *names[] = {"", "m", "mm", "mmm", "mmmm", "mmmmm", "µ\"m*/", "metre"};
static const int numbers[] = {0, 1, 2, -4, -3, -2, 9, 1};
static const char *text;
static demo_result_t set(int unit) { return seen = unit, OK; }
static demo_result_t get(int *unit) { return *unit = seen, OK; }
static demo_result_t set_v2(const char *unit) { return text = unit, OK; }
int main(void) {
    const demo_v2_t *host = AS(2, 1, set, get);
    for (int i = 0; i < 8; i++) {
        char *copy = strdup(names[i]);
        assert(host->set(copy) == OK && seen == numbers[i]);
        assert(host->get(&text) == OK && !strcmp(text, names[i < 7 ? i : 1]));
        free(copy);
    }
    assert(host->set("mmmmmm") == BIG && host->set("x") == BIG && host->set(NULL) == BIG);
    const demo_v1_t *old = AS(1, 2, set_v2, NULL);
    assert(old->set(-3) == OK && !strcmp(text, "mmmm") && old->set(3) == BIG);
]]
  )
end)

it("renumbers an enum in fields and parameters", function()
  passes(
    [[
enum "old_t" { "OLD_RED", "OLD_BLUE" }
struct "pen_t" { field "old_t colour" }
slot "demo_result_t draw(old_t colour, pen_t *pen)" { inout = { "pen" } }
]],
    [[
enum "new_t" { "NEW_GREEN", "NEW_BLUE", "NEW_RED" }
struct "pen_t" { field "new_t colour" }
slot "demo_result_t draw(new_t colour, pen_t *pen)"
renumber "colour" { "OLD_RED = NEW_RED", "OLD_BLUE = NEW_BLUE" }
]],
    [[
static demo_result_t draw(old_t colour, pen_v1_t *pen) { return seen = pen->colour, pen->colour = colour, OK; }
int main(void) {
    const demo_v2_t *host = AS(2, 1, draw);
    pen_v2_t pen = {NEW_BLUE};
    assert(host->draw(NEW_RED, &pen) == OK && seen == OLD_BLUE && pen.colour == NEW_RED);
    assert(host->draw(NEW_GREEN, &pen) == BIG);
]]
  )
end)

it("gives a callback that does nothing, as a parameter and as a field", function()
  passes(
    'struct "hooks_t" { field "int id" }\nslot "demo_result_t start(hooks_t hooks)"',
    [[
struct "hooks_t" { field "long (*ask)(int)" { default = "do_nothing(-1)" } }
slot "demo_result_t start(hooks_t hooks, void (*log)(const char *, ...), demo_result_t (*tick)(void))" {
  default = { log = "do_nothing", tick = "do_nothing" },
}
]],
    [[
static demo_result_t start(hooks_v2_t hooks, void (*log)(const char *, ...), demo_result_t (*tick)(void))
{ return log("%d", 1), seen = hooks.ask(3), tick(); }
int main(void) {
    assert(AS(1, 2, start)->start((hooks_v1_t){0}) == OK && seen == -1);
]]
  )
end)

it("fills and cuts an array in both of its dimensions", function()
  passes(
    'struct "grid_t" { field "int cells[2][2]" }\nslot "demo_result_t sum(grid_t grid)"',
    'struct "grid_t" { field "int cells[3][4]" { fill = "100" } }',
    [[
static demo_result_t sum(grid_v1_t grid) { return seen = grid.cells[1][1], OK; }
static demo_result_t sum_v2(grid_v2_t grid)
{ for (int i = 0; i < 12; i++) seen += grid.cells[i / 4][i % 4]; return OK; }
int main(void) {
    assert(AS(1, 2, sum_v2)->sum((grid_v1_t){{{1, 2}, {3, 4}}}) == OK && seen == 810);
    assert(AS(2, 1, sum)->sum((grid_v2_t){{{1, 2, 3, 4}, {5, 6, 7, 8}, {9}}}) == OK && seen == 6);
]]
  )
end)

it(
  "carries a number that moves into a context, which the plugin closes when the host does",
  function()
    passes(
      [[
slot "demo_result_t start(int state)"
slot "demo_result_t send(int lane)"
slot "demo_result_t stop(void)"
]],
      [[
context "ctx" { opened_by = "start", closed_by = "stop", holds = { lane = "-1" } }
slot "demo_result_t start(int state, void **ctx, int lane)" { out = { "ctx" } }
slot "demo_result_t send(void *ctx)"
slot "demo_result_t stop(void *ctx)"
]],
      [[
static demo_result_t start(int state) { return calls++, OK; }
static demo_result_t send(int lane) { return seen = lane, OK; }
static demo_result_t stop(void) { return calls--, OK; }
static demo_result_t start_v2(int state, void **ctx, int lane)
{ return lane == 9 ? OTHER : (calls++, *ctx = malloc(sizeof(int)), *(int *)*ctx = lane + state, OK); }
static demo_result_t send_v2(void *ctx) { return seen = *(int *)ctx, OK; }
static demo_result_t stop_v2(void *ctx) { return calls--, free(ctx), OK; }
int main(void) {
    const demo_v2_t *host = AS(2, 1, start, send, stop);
    void *a, *b;
    assert(!host->start(0, &a, 4) && !host->start(0, &b, 5) && calls == 2);
    assert(!host->send(a) && seen == 4 && !host->send(b) && seen == 5 && !host->send(NULL) && seen == -1);
    assert(!host->stop(a) && !host->stop(b) && calls == 0);
    const demo_v1_t *old = AS(1, 2, start_v2, send_v2, stop_v2);
    assert(!old->start(100) && !old->send(4) && seen == 104 && !old->send(4) && calls == 2);
    assert(old->send(9) == OTHER && !old->stop() && calls == 0);
    assert(!old->start(200) && !old->send(4) && seen == 204);
    tenon_close(ladder);
    ladder = NULL;
    assert(calls == 0);
]]
    )
  end
)

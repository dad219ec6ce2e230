-- Tables of the usual kinds: they take themselves, point to each other, only grow, or are lent.
local Program = require("support.program")
local spec = require("support.spec")

local function family(lookup)
  local result = 'result = { type = "int", ok = "0", unsupported = "-1", out_of_range = "-2" }'
  return ('family "demo" { table = "demo_v{N}_t", %s, %s }'):format(lookup, result)
end

describe("a table that takes itself and points to another", function()
  local V1 = [[
field "int abi"
field "demo_v{N}_t *next"
slot "int id(demo_v{N}_t *self)"
]]
  local APPENDED = 'slot "int sync(demo_v{N}_t *self)" { missing = "succeed" }'
  local MOVED = 'slot "int sync(demo_v{N}_t *self)" { missing = "succeed", after = "abi" }'

  -- A ring of two plugins, each of which keeps its number behind its table.
  local RING = [[
    typedef struct { demo_v1_t table; int number; } device_t;
    static int id(demo_v1_t *self) { return self ? ((device_t *)self)->number : 0; }
    static device_t ring[] = {{{1, &ring[1].table, id}, 7}, {{1, &ring[0].table, id}, 8}};
  ]]

  local function new(lookup, v2)
    return Program.new { ["family.lua"] = family(lookup), ["v1.lua"] = V1, ["v2.lua"] = v2 }
  end

  for name, v2 in pairs { ["grows"] = APPENDED, ["is rearranged"] = MOVED } do
    it("gives each plugin its own table, and the host its version, where it " .. name, function()
      local program <close> = new('symbol = "demo_v{N}"', v2)
      local output = program:run(RING .. [[
        int main(void)
        {
            for (int i = 0; i < 9; i++) { /* more than there are ladders */
                tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(demo), 1, &ring[0].table, NULL);
                demo_v1_t *old = (demo_v1_t *)TENON_TABLE(demo, 1, ladder, NULL);
                demo_v2_t *new = (demo_v2_t *)TENON_TABLE(demo, 2, ladder, NULL), *next = new->next;
                if (i == 8)
                    printf("%d %d %d %d %d %d %d", old->id(old), new->id(new), next->id(next),
                           new->id(next), next->sync(next), next->next == new, new->id(NULL));
                tenon_close(ladder);
            }
        }
      ]])
      assert.equal("7 7 8 8 0 1 0", output)
    end)
  end

  it("converts one that a slot gives back", function()
    local program <close> = Program.new {
      ["family.lua"] = family('symbol = "demo_v{N}"'),
      ["v1.lua"] = [[
slot "int find(demo_v{N}_t **found)" { out = { "found" } }
slot "demo_v{N}_t *first(void)" { failure = "NULL" }
]],
      ["v2.lua"] = 'slot "int find_thunks(void)" { missing = "succeed", after = false }',
    }
    local output = program:run([[
      extern demo_v1_t own;
      static int find(demo_v1_t **found) { *found = &own; return 0; }
      static demo_v1_t *first(void) { return &own; }
      demo_v1_t own = {find, first};
      int main(void)
      {
          tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(demo), 1, &own, NULL);
          demo_v2_t *table = (demo_v2_t *)TENON_TABLE(demo, 2, ladder, NULL), *found = NULL;
          int result = table->find(&found);
          printf("%d %d %d", result, found == table, table->first() == table);
      }
    ]])
    assert.equal("0 1 1", output)
  end)

  it("gives the plugin its own table inside a struct too", function()
    local program <close> = Program.new {
      ["family.lua"] = family('symbol = "demo_v{N}"'),
      ["v1.lua"] = [[
struct "file_t" { field "demo_v{N}_t *methods" }
slot "int is_mine(const file_t *file)" { borrowed = { "file" }, failure = "-1" }
]],
      ["v2.lua"] = 'slot "int sync(void)" { missing = "succeed", after = false }',
    }
    local output = program:run([[
      extern demo_v1_t own;
      static int is_mine(const file_v1_t *file) { return file->methods == &own; }
      demo_v1_t own = {is_mine};
      int main(void)
      {
          tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(demo), 1, &own, NULL);
          demo_v2_t *table = (demo_v2_t *)TENON_TABLE(demo, 2, ladder, NULL);
          printf("%d", table->is_mine(&(file_v2_t){table}));
      }
    ]])
    assert.equal("1", output)
  end)

  it("refuses a table that it cannot convert", function()
    local program <close> = new('symbol = "demo_v{N}"', MOVED)
    local output = program:run(RING .. [[
      int main(void)
      {
          tenon_error_t error;
          tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(demo), 1, &ring[0].table, NULL);
          if (!tenon_table(ladder, 2, &error))
              puts(error.text);
          ring[0].table.next = NULL;
          tenon_refresh(ladder);
          printf("%d", TENON_TABLE(demo, 2, ladder, NULL)->id(&(demo_v2_t){0}));
      }
    ]], "-DTENON_LADDERS=1")
    assert.matches("next points to a table that has no ladder.*TENON_LADDERS\n%-1$", output)
  end)

  it("knows the host's copy, and keeps what the host writes", function()
    local program <close> =
      new('entry = "int demo(demo_v{N}_t *)", version_member = "abi"', APPENDED)
    local output = program:run(RING .. [[
      int main(void)
      {
          tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(demo), 1, &ring[0].table, NULL);
          demo_v2_t filled, published, *table = (demo_v2_t *)TENON_TABLE(demo, 2, ladder, NULL);
          printf("v%d ", table->next->abi);
          table->next = NULL;
          tenon_publish(ladder, 2, &published);
          tenon_serve(ladder, 2, &filled);
          printf("%d %d %d", filled.id(&filled), published.id(&published), table->next == NULL);
      }
    ]])
    assert.equal("v1 7 7 1", output)
  end)
end)

describe("a plugin that is newer than the host", function()
  local V1 = 'field "size_t size"\nfield "int abi"\nslot "int a(void)"'
  local APPENDED = 'slot "int b(void)" { missing = "null" }'

  local function load(lookup, v2, members)
    local files = { ["family.lua"] = family('symbol = "demo", ' .. lookup), ["v1.lua"] = V1 }
    files["v2.lua"] = v2
    local program <close> = Program.new(files)
    return program:run(
      ([[
      static int answer(void) { return 42; }
      const struct { size_t size; int abi, (*slots[3])(void); } demo = {%s, {answer, answer, answer}};
      int main(void)
      {
          tenon_error_t error;
          tenon_ladder_t *ladder = tenon_load(TENON_FAMILY(demo), NULL, &error);
          const demo_v1_t *table = ladder ? tenon_table(ladder, TENON_FAMILY(demo)->newest, NULL) : NULL;
          table ? printf("%%zu v%%d %%d", table->size, table->abi, table->a()) : puts(error.text);
      }
    ]]):format(members),
      "-rdynamic"
    )
  end

  it("is served as the newest version, and says no more than that", function()
    assert.equal("32 v3 42", load('size_member = "size"', APPENDED, "40, 3"))
    assert.equal("40 v2 42", load('version_member = "abi"', APPENDED, "40, 3"))
    assert.equal("24 v1 42", load('size_member = "size", version_member = "abi"', nil, "40, 3"))
  end)

  it("is refused if tables have changed before, or may", function()
    local changed = 'slot "int a(int x)" { default = { x = "0" } }\n' .. APPENDED
    assert.matches("whose size is 40", load('size_member = "size"', changed, "40, 3"))
    assert.matches(
      "abi is 3",
      load('version_member = "abi", append_only = false', APPENDED, "40, 3")
    )
  end)

  it("is not what a damaged or short table is taken for", function()
    assert.matches("abi is 4294967295", load('version_member = "abi"', APPENDED, "40, -1"))
    assert.matches("whose size is 16", load('size_member = "size"', nil, "16, 1"))
  end)
end)

describe("versions that a host cannot tell apart", function()
  local function files(lookup)
    return {
      ["family.lua"] = family('symbol = "demo", ' .. lookup),
      ["v1.lua"] = 'field "size_t size"\nslot "int twice(int a)"',
      ["v2.lua"] = 'slot "int twice(int flags, int a)" { default = { flags = "0" } }',
    }
  end

  it("are an error if the spec relies on their size", function()
    local expected = "v2.lua:1: .*size_member cannot tell v2 from v1, which both have 16 bytes"
    assert.matches(expected, spec.errors(files('size_member = "size"')))
  end)

  it("load only when the host says which it is", function()
    local program <close> = Program.new(files('size_member = "size", shows_version = false'))
    local output = program:run(
      [[
      #include <dlfcn.h>
      static int twice(int a) { return 2 * a; }
      const demo_v1_t demo = {sizeof demo, twice};
      int main(void)
      {
          tenon_error_t error;
          if (!tenon_load(TENON_FAMILY(demo), NULL, &error))
              puts(error.text);
          tenon_ladder_t *ladder = tenon_find(TENON_FAMILY(demo), dlopen(NULL, RTLD_NOW), 1, NULL);
          printf("%d", TENON_TABLE(demo, 2, ladder, NULL)->twice(0, 21));
      }
    ]],
      "-rdynamic"
    )
    assert.matches(
      "does not show which of v1 to v2 it is: give tenon_find the version\n42$",
      output
    )
  end)
end)

describe("an entry point that lends its table", function()
  local function files(entry)
    return {
      ["family.lua"] = family(('entry = "%s"'):format(entry)),
      ["v1.lua"] = 'slot "int a(void)"',
    }
  end

  it("gives the same one each time, which the host does not free", function()
    local program <close> = Program.new(files("unsigned long demo(const demo_v{N}_t **table)"))
    program:build(
      "p.so",
      [[
      static int answer(void) { return 42; }
      static const demo_v1_t table = {answer};
      TENON_EXPORT(demo, 1, table);
    ]]
    )
    local output = program:run([[
      #include <dlfcn.h>
      int main(void)
      {
          unsigned long (*entry)(const demo_v1_t **) = dlsym(dlopen("./p.so", RTLD_NOW), "demo");
          const demo_v1_t *first, *second;
          unsigned long status = entry(&first) | entry(&second);
          tenon_ladder_t *ladder = tenon_load(TENON_FAMILY(demo), "./p.so", NULL);
          printf("%lu %d %d", status, first == second, TENON_TABLE(demo, 1, ladder, NULL)->a());
          tenon_close(ladder);
      }
    ]])
    assert.equal("0 1 42", output)
  end)

  it("has to say so", function()
    local errors = spec.errors(files("unsigned long demo(demo_v{N}_t **table)"))
    assert.matches("'int f(const TABLE **)' for one that the plugin keeps", errors, 1, true)
  end)
end)

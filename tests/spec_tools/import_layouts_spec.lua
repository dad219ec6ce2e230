-- Whatever changes a type's layout or bytes is described as the compiler has it, or blocks.
local Workshop = require("spec_tools.workshop")
local holds, lacks = Workshop.holds, Workshop.lacks

local TABLE = "\ntypedef enum { D_OK, D_NO } res_t;\n"
  .. "typedef struct { %s } demo_v%d_t;\nextern demo_v%d_t demoPlugin_v%d;\n"
local QUERY = "res_t (*query)(item_t *item);"

local shop
before_each(function()
  shop = Workshop.new()
end)
after_each(function()
  shop:remove()
end)

local function import(version, types, slots)
  local name = ("v%d.h"):format(version)
  shop:write(name, types .. TABLE:format(slots or QUERY, version, version, version))
  local after = version > 1 and "--after=demo" or nil
  shop:must("import", name, "--table", ("demo_v%d_t"):format(version), "-o", "demo", after)
end

local function errors()
  local result = shop:gen("check", "demo")
  assert.equal(1, result.status)
  return result.err
end

local function item(members)
  return ("typedef struct { %s } item_t;"):format(members)
end

describe("a draft", function()
  -- stylua: ignore
  local MEMBERS = {
    "char %s", "short %s", "int %s", "long %s", "void *%s", "_Atomic long %s", "_Atomic(int) %s",
    "unsigned __int128 %s", "unsigned %s : 3", "unsigned %s : 30", "unsigned long %s : 40",
    "unsigned char %s : 7", "int %s __attribute__((aligned(16)))", "_Alignas(long) char %s",
    "long %s __attribute__((packed, unused))", "long %s __attribute__((__packed__, aligned(2)))",
    "unsigned %s : 27 __attribute__((packed))", "enum narrow %s",
  }
  -- stylua: ignore
  local STRUCTS = {
    "struct %s { %s };", "struct __attribute__((packed)) %s { %s };",
    "struct %s { %s } __attribute__((aligned(32)));", "union %s { %s } __attribute__((packed));",
    "struct %s { %s } __attribute__((packed, aligned(4)));",
    "#pragma pack(push, 2)\nstruct %s { %s };\n#pragma pack(pop)",
    "#pragma pack(push, outer, 1)\n#pragma pack(push, 4)\nstruct %s { %s };\n#pragma pack(pop, outer)",
    "#pragma pack(8)\nstruct %s { %s };\n#pragma pack()",
  }

  it("has the bytes of the header, for invented structs", function()
    math.randomseed(tonumber(os.getenv("TENON_FUZZ_SEED")) or 1)
    local types, slots, shows = { "enum __attribute__((packed)) narrow { NARROW };" }, {}, {}
    for i = 1, 64 do
      local shape, members = STRUCTS[i % #STRUCTS + 1], {}
      local type = (shape:find("union") and "union s" or "struct s") .. i
      for j = 1, math.random(2, 6) do
        members[j] = MEMBERS[math.random(#MEMBERS)]:format("m" .. j) .. ";"
        local value = members[j]:find("*", 1, true) and "(void *)-1" or "-1"
        table.insert(shows, ("SHOW(%s, m%d, %s);"):format(type, j, value))
      end
      table.insert(members, "struct { char c; int deep; } inner;")
      table.insert(shows, ("SHOW(%s, inner.deep, -1);"):format(type))
      table.insert(types, shape:format("s" .. i, table.concat(members, " ")))
      slots[i] = ("res_t (*f%d)(%s *s);"):format(i, type)
    end
    import(1, table.concat(types, "\n"), table.concat(slots, "\n"))
    shop:must("generate", "demo", "-o", "out")
    shop:write("show.c", [[
#include <stdio.h>
#define SHOW(T, member, value) do { static const T s = {.member = value}; \
    printf(#T " " #member " %zu ", _Alignof(T)); \
    for (size_t i = 0; i < sizeof s; i++) printf("%02x", ((const unsigned char *)&s)[i]); \
    puts(""); } while (0)
int main(void) {
]] .. table.concat(shows, "\n") .. "}\n")
    local function bytes(header)
      shop:check { "cc", "-w", "-include", header, "show.c", "-o", "show" }
      return shop:check { "./show" }
    end
    assert.equal(bytes("v1.h"), bytes("out/demo.h"))
    shop:check { "c++", "-Wall", "-Werror", "-fsyntax-only", "-x", "c++", "out/demo.h" }
  end)

  local ORDER = 'scalar_storage_order("big-endian")'
  for name, types in pairs {
    vector_size = "typedef int v4 __attribute__((vector_size(16)));" .. item("v4 v;"),
    mode = item("int small __attribute__((mode(QI)));"),
    scalar_storage_order = ("typedef struct __attribute__((%s)) { int x; } item_t;"):format(ORDER),
    ["that on a typedef"] = ("typedef struct { int x; } item_t __attribute__((%s));"):format(ORDER),
    ["that as a pragma"] = "#pragma scalar_storage_order big-endian\n"
      .. item("int x;")
      .. "\n#pragma scalar_storage_order default\n",
    ms_abi = item("int (__attribute__((ms_abi)) *call)(int x);"),
    ["ms_abi on a slot"] = item("int x;") .. "\n#define query __attribute__((ms_abi)) query\n",
    ms_struct = "typedef struct { char a : 2; int b : 2; } __attribute__((ms_struct)) item_t;",
    _Complex = item("double _Complex z;"),
    ["a bit-field of no width"] = item("char a : 2; char : 0; char b : 2;"),
    ["an aligned typedef"] = "typedef int wide __attribute__((aligned(8)));"
      .. item("int a; wide b;"),
    ["that in an inner struct"] = "typedef char even __attribute__((aligned(2)));"
      .. item("struct { char a; even b; int c; } inner;"),
    ["a packed enum without a name"] = item("enum __attribute__((packed)) { ONE } *kind;"),
    ["an atomic struct"] = "struct pair { int a, b; };" .. item("_Atomic struct pair *pair;"),
    ["one two pointers away"] = "struct far { float _Complex z; };" .. item("struct far *far;"),
  } do
    it("blocks on " .. name, function()
      import(1, types, QUERY .. "res_t (*other)(void);")
      assert.matches("^demo/v1.lua:%d+: to do: ", errors())
    end)
  end

  for name, case in pairs {
    packing = {
      item("char a; int b;"),
      "#pragma pack(1)\n" .. item("char a; int b;") .. "\n#pragma pack()\n",
      "b __attribute__((packed))",
    },
    alignment = {
      item("int a, b;"),
      item("int a; _Alignas(8) int b;"),
      "b __attribute__((aligned(8)))",
    },
    _Atomic = { item("long n;"), item("_Atomic long n;"), "_Atomic long n" },
    ["a new bit-field"] = {
      item("int a, b;"),
      item("int a; unsigned b : 1;"),
      "unsigned int b : 1",
    },
    ["an enum that becomes a byte"] = {
      "typedef enum { A } item_t;",
      "typedef char item_t;",
      "query(char *item)",
    },
    ["a struct that is hidden"] = {
      "typedef struct s { int a; } item_t;",
      "typedef struct s item_t;",
      "todo",
    },
    ["a struct that is shown"] = {
      "typedef struct s item_t;",
      "typedef struct s { int a; } item_t;",
      "todo",
    },
    ["what cannot be described"] = { item("long a;"), item("float _Complex a;"), "todo" },
  } do
    it("of the next version notices " .. name, function()
      import(1, case[1])
      import(2, case[2])
      holds(shop:read("demo/v2.lua"), case[3])
    end)
  end

  local function explain(flow)
    shop:edit("demo/v1.lua", '*item)"', ('*item)" { %s = { "item" } }'):format(flow))
    shop:write(
      "demo/v2.lua",
      (shop:read("demo/v2.lua"):gsub('(ports[^"]*") { ', '%1 { default = "7", '))
    )
  end

  it("gives a shim that converts packed, aligned, atomic and 128-bit fields", function()
    local types = "typedef struct __attribute__((packed)) { char c; %s long speed; _Atomic long users"
      .. " __attribute__((aligned(64))); unsigned __int128 guid; } item_t;"
    import(1, types:format(""))
    import(2, types:format("short ports;"))
    holds(errors(), "gains 'ports'")
    explain("out")
    shop:must("generate", "demo", "-o", "out")
    shop:write(
      "plugin.c",
      [[
#include "demo.h"
static res_t query(item_t *item)
{
    item->speed = 400;
    item->users = 3;
    item->guid = (__uint128_t)5 << 100;
    return D_OK;
}
static const demo_v1_t table = {query};
TENON_EXPORT(demo, 1, table);
]]
    )
    shop:write(
      "host.c",
      [[
#include "v2.h"
#include <stdio.h>
int main(void)
{
    item_t item = {0};
    demoPlugin_v2.query(&item);
    printf("%d %ld %ld %d", item.ports, item.speed, (long)item.users, (int)(item.guid >> 100));
}
]]
    )
    shop:check {
      "cc",
      "-Wall",
      "-Werror",
      "-fsanitize=address,undefined",
      "-fno-sanitize-recover",
      "-Iout",
      "plugin.c",
      "out/demo_shims.c",
      "host.c",
      "-o",
      "host",
    }
    assert.equal("7 400 3 5", shop:check { "./host" })
  end)

  it("is refused where a converter would get a misaligned struct", function()
    local types = "struct link { %s long speed; };\n"
      .. "typedef struct __attribute__((packed)) { char c; struct link link; } item_t;"
    import(1, types:format(""))
    import(2, types:format("long ports;"))
    explain("inout")
    holds(errors(), "'link' of item_t is packed")
  end)

  it("asks again in each version about what is opaque, or another library's", function()
    local types = "#include <glob.h>\n#include <infiniband/verbs.h>\n" .. item("float _Complex z;")
    local slots = QUERY .. "res_t (*post)(struct ibv_qp *qp, struct timespec *when);"
    import(1, types, slots)
    shop:settle("demo/v1.lua")
    import(2, types, slots)
    holds(errors(), "item_t is left opaque")
    holds(errors(), "struct ibv_qp comes from <infiniband/verbs.h>")
    lacks(errors(), "timespec")
  end)
end)

describe("an attribute pasted into a spec", function()
  local function paste(text)
    shop:write("demo/family.lua", 'family "demo" { table = "demo_v{N}_t", symbol = "demo_v{N}" }')
    shop:write("demo/v1.lua", 'slot "void f(void)"\n' .. text)
  end

  local FIELDS = [[
constant "LINE = 64"
struct "s" {
  field "char a", field "int b __attribute__((packed))", field "_Alignas(LINE) _Atomic(int) c",
  field "struct __attribute__((packed)) { char x; long y; } d", field "unsigned __int128 e",
  field "struct { char x; } __attribute__((aligned)) f", field "int *_Atomic g",
  field "struct { char x; long y; } h __attribute__((packed))",
  field "void (*i)(int) __attribute__((packed))",
}]]

  it("means what it means in C", function()
    paste(FIELDS)
    shop:must("generate", "demo", "-o", "out")
    local members = FIELDS:match("%b{}"):gsub('field "(.-)",', "%1;")
    local checks = { ('#include "demo.h"\nstruct theirs %s;'):format(members) }
    for name in ("a b c d d.y e f g h h.y i"):gmatch("%S+") do
      local check = '_Static_assert(offsetof(s, %s) == offsetof(struct theirs, %s), "");'
      table.insert(checks, check:format(name, name))
    end
    shop:write("same.c", table.concat(checks, "\n"))
    shop:check { "cc", "-fsyntax-only", "-Iout", "same.c" }
  end)

  it("is held by the lock, even where it moves nothing", function()
    for _, edit in ipairs {
      { "_Atomic(int)", "int" },
      { "*_Atomic", "*" },
      { "(int) __attribute__((packed))", "(int)" },
    } do
      paste(FIELDS)
      shop:must("freeze", "demo")
      shop:edit("demo/v1.lua", edit[1], edit[2])
      holds(errors(), "A released version cannot change")
    end
  end)

  for text, message in pairs {
    ['field "int v __attribute__((vector_size(16)))"'] = "the attribute 'vector_size'",
    ['field "int a __attribute__((aligned(3)))"'] = "not a power of two",
    ['field "int a [[gnu::packed]]"'] = "attribute in [[ ]]",
    ['field "struct { char a; struct { int b; }; } __attribute__((packed)) c"'] = "anonymous",
    ['field "enum __attribute__((packed)) { A } e"'] = "an enum has four bytes",
    ['field "_Atomic double d"'] = "only an integer or a pointer",
    ['enum "e : uint8_t" { "A" }'] = "an enum always has four bytes",
    ['struct "struct __attribute__((packed)) s" { field "int a" }'] = "only a field",
    ['typedef "int wide __attribute__((aligned(8)))"'] = "only a field",
    ['slot "int (*g)(int x) __attribute__((packed))"'] = "only a field",
    ['slot "int __attribute__((ms_abi)) g(int x)"'] = "the attribute 'ms_abi'",
    ['slot "int g(double complex)"'] = "a complex number",
  } do
    it("is refused in " .. text, function()
      paste(text)
      holds(errors(), message)
    end)
  end
end)

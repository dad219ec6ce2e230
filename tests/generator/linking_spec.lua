-- Exporting and loading, with real libraries built the way the manual says.
local shell = require("support.shell")
local spec = require("support.spec")

local NET = os.getenv("TENON_SOURCE") .. "/generated/nccl_net"

local VERSIONS = {
  ["v1.lua"] = [[
field "size_t size"
field "int abi"
field "const char *name" { required = true }
slot "int add(int a)" { required = true }
]],
  ["v2.lua"] = 'slot "int add(int a, int b)" { default = { b = "10" } }\nfield "long x" { default = "0" }',
  ["v3.lua"] = 'slot "void rest(void)" { missing = "succeed" }',
}

local PLUGIN = [[
#include "demo.h"
#ifndef NAME
#define NAME "mine"
#endif
#ifndef BONUS
#define BONUS 0
#endif
static int add(int a, int b) { return a + b + BONUS; }
static const tenon_demo_v2_t table = {sizeof table, 2, NAME, add, 0};
]]

-- Loads each library in turn and calls it as v1 and as v3.
local HOST = [[
#include <stdio.h>
#include "demo.h"
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        tenon_error_t error;
        tenon_ladder_t *ladder = tenon_load(TENON_FAMILY(demo), argv[i], &error);
        if (!ladder) {
            puts(error.text);
            continue;
        }
        const tenon_demo_v1_t *old = TENON_TABLE(demo, 1, ladder, NULL);
        const tenon_demo_v3_t *new = TENON_TABLE(demo, 3, ladder, NULL);
        printf("%s v%d %d %d\n", old->name, tenon_served_by(ladder, 3), old->add(1), new->add(1, 2));
        tenon_close(ladder);
    }
}
]]

local folder
after_each(function()
  shell.remove(folder)
end)

local function family(lookup, files)
  local all = { ["family.lua"] = ('family "demo" { table = "demo_t", %s }'):format(lookup) }
  for name, text in pairs(files or VERSIONS) do
    all[name] = text
  end
  folder = spec.write(all)
  assert.equal("", spec.generate(folder).err)
  spec.compile(folder, { "cc", "-std=c11", "-fPIC", "-c", "out/demo_shims.c", "-o", "shims.o" })
end

local function build(compiler, output, source, ...)
  local name = compiler:find("++", 1, true) and "source.cc" or "source.c"
  shell.write(folder .. "/" .. name, source .. "\n")
  local shared = output:find("%.so$") and "-shared" or "-rdynamic"
  spec.compile(folder, { compiler, shared, "-fPIC", "-o", output, name, "shims.o", ... })
end

local function exports(library)
  local listing = shell.check { "nm", "-D", "--defined-only", library, cwd = folder }
  return (listing:gsub("%x+ %a ", ""):gsub("\n", " "))
end

local function load(...)
  build("cc", "host", HOST)
  return shell.check { "./host", cwd = folder, ... }
end

describe("with a symbol for each version", function()
  before_each(function()
    family('symbol = "demo_v{N}"')
  end)

  it("exports every table and nothing else, with any compiler", function()
    for _, compiler in ipairs { "gcc", "clang", "g++", "clang++" } do
      build(compiler, "p.so", PLUGIN .. "TENON_EXPORT(demo, 2, table);", "-O2", "-Wpedantic")
      assert.equal("demo_v1 demo_v2 demo_v3 ", exports("p.so"))
      assert.equal("mine v3 11 3\n", load("./p.so"))
    end
    build("gcc", "p.so", PLUGIN .. "TENON_EXPORT(demo, 2, table);", "-O2", "-flto")
    assert.equal("mine v3 11 3\n", load("./p.so"))
  end)

  it("refuses a table of another version at compile time", function()
    shell.write(folder .. "/wrong.c", PLUGIN .. "TENON_EXPORT(demo, 1, table);")
    local result = shell.run { "cc", "-fsyntax-only", "-Iout", "wrong.c", cwd = folder }
    assert.matches("table is not a table of that version", result.err)
  end)

  it("exports some versions, or its own table for one", function()
    build("cc", "from.so", PLUGIN .. "TENON_EXPORT_FROM(demo, 2, table, 2);")
    build("cc", "one.so", PLUGIN .. "TENON_PLUGIN(demo, 2, table);\nTENON_EXPORT_VERSION(demo, 1);")
    build("cc", "own.so", PLUGIN .. [[
      static int negate(int a) { return -a; }
      static const demo_v1_t old = {0, 0, "own", negate};
      TENON_EXPORT(demo, 2, table);
      TENON_OWN_TABLE(demo, 1, old);
    ]])
    assert.equal("demo_v2 demo_v3 ", exports("from.so"))
    assert.equal("demo_v1 ", exports("one.so"))
    assert.equal(
      "mine v3 11 3\nmine v1 11 11\nown v3 -1 3\n",
      load("./from.so", "./one.so", "./own.so")
    )
  end)

  it("exports a table that C++ fills in at load time", function()
    build(
      "g++",
      "p.so",
      PLUGIN:gsub('"mine"', "make_name()"):gsub(
        "static int add",
        'static const char *make_name() { static volatile char c = 0; return "late" + c; }\n%0'
      ) .. "TENON_EXPORT(demo, 2, table);"
    )
    assert.equal("late v3 11 3\n", load("./p.so"))
  end)

  it("takes a change to the table on request", function()
    build("cc", "p.so", PLUGIN:gsub("const tenon", "tenon") .. [[
      TENON_EXPORT(demo, 2, table);
      __attribute__((constructor)) static void rename_plugin(void)
      {
          table.name = "later";
          tenon_refresh(TENON_LADDER(demo));
      }
    ]])
    assert.equal("later v3 11 3\n", load("./p.so"))
  end)

  it("keeps two plugins apart under RTLD_GLOBAL, in a host that has the shims too", function()
    build("cc", "a.so", PLUGIN .. "TENON_EXPORT(demo, 2, table);", '-DNAME="a"', "-DBONUS=100")
    build("cc", "b.so", PLUGIN .. "TENON_EXPORT(demo, 2, table);", '-DNAME="b"', "-DBONUS=200")
    build("cc", "host", "#include <dlfcn.h>\n#include <stdio.h>\n" .. PLUGIN .. [[
      TENON_EXPORT(demo, 2, table);
      int main(void)
      {
          void *a = dlopen("./a.so", RTLD_NOW | RTLD_GLOBAL), *b = dlopen("./b.so", RTLD_NOW | RTLD_GLOBAL);
          const demo_v1_t *tables[] = {dlsym(a, "demo_v1"), dlsym(b, "demo_v1"), &demo_v1};
          for (int i = 0; i < 3; i++)
              printf("%s %d ", tables[i]->name, tables[i]->add(1));
      }
    ]])
    assert.equal("a 111 b 211 mine 11 ", shell.check { "./host", cwd = folder })
  end)

  it("says what it looked for and what it found", function()
    build("cc", "none.so", "int unrelated;")
    build("cc", "newer.so", "int demo_v4, demo_v7;")
    build("cc", "empty.so", '#include "demo.h"\ndemo_v2_t demo_v2;')
    assert.equal(
      "./none.so: no demo table: looked for demo_v3, demo_v2, demo_v1; found none\n"
        .. "./newer.so: no demo table: looked for demo_v3, demo_v2, demo_v1; found demo_v7, demo_v4\n"
        .. "./empty.so: its demo v2 table lacks name, add\n"
        .. "./absent.so: cannot open shared object file: No such file or directory\n",
      load("./none.so", "./newer.so", "./empty.so", "./absent.so")
    )
  end)
end)

describe("with one symbol", function()
  local function offers(lookup, expected_own, expected_v1)
    family(lookup)
    build("cc", "own.so", PLUGIN .. "TENON_EXPORT(demo, 2, table);")
    build("clang++", "v1.so", PLUGIN .. "TENON_EXPORT(demo, 2, table);", "-DTENON_demo_ABI=1")
    assert.equal("demo ", exports("own.so"))
    assert.equal(expected_own .. "\n" .. expected_v1 .. "\n", load("./own.so", "./v1.so"))
  end

  for _, lookup in ipairs {
    'symbol = "demo", size_member = "size"',
    'symbol = "demo", version_member = "abi"',
    'entry = "const demo_t *demo(void)", version_member = "abi"',
    'entry = "int demo(demo_t **)", size_member = "size"',
    'entry = "int demo(demo_t *)", size_member = "size", version_member = "abi"',
  } do
    it("reads the version from the table: " .. lookup, function()
      offers(lookup, "mine v2 11 3", "mine v1 11 11")
    end)
  end

  it("names a version that it does not know", function()
    family('symbol = "demo", version_member = "abi"')
    build("cc", "p.so", '#include "demo.h"\ndemo_v3_t demo = {.abi = 9};')
    assert.equal("./p.so: looked for demo v1 to v3; found a table whose abi is 9\n", load("./p.so"))
  end)

  it("tries the symbol's other names", function()
    family('entry = "int demo(demo_t **)", size_member = "size", also = { "second", "third" }')
    build("cc", "p.so", PLUGIN .. "TENON_EXPORT(demo, 2, table);", "-DTENON_demo_ENTRY=third")
    assert.equal("third ", exports("p.so"))
    assert.equal("mine v2 11 3\n", load("./p.so"))
  end)
end)

describe("a C++ plugin with its own copy of NCCL's headers", function()
  local OWN = [[
    #include <cstdio>
    #include "copy.h"
    #define TENON_nccl_net_OWN_TYPES
    #include "nccl_net.h"

    static const char *goodbye = "finalized";
    static struct Cleanup { ~Cleanup() { goodbye = "too late"; } } cleanup;

    static ncclNet_v11_t make() {
      ncclNet_v11_t table = {};
      table.name = "newest";
      table.init = [](void **, uint64_t, ncclNetCommConfig_v11_t *, ncclDebugLogger_t, ncclProfilerCallback_t) { return ncclSuccess; };
      table.finalize = [](void *) { std::puts(goodbye); return ncclSuccess; };
      return table;
    }
    static ncclNet_v11_t newest = make();
    static ncclNet_v8_t eighth = [] { ncclNet_v8_t table = {}; table.name = "eighth"; return table; }();
    TENON_EXPORT_FROM(nccl_net, 11, newest, 6);
    TENON_OWN_TABLE(nccl_net, 8, eighth);
  ]]
  local NET_HOST = [[
    #include <dlfcn.h>
    #include <stdio.h>
    #include "nccl_net.h"
    int main(int argc, char **argv)
    {
        void *library = dlopen("./p.so", RTLD_NOW);
        const ncclNet_v6_t *v6 = dlsym(library, "ncclNetPlugin_v6");
        const ncclNet_v9_t *v9 = dlsym(library, "ncclNetPlugin_v9");
        printf("%s %s %d\n", v6->name, v9->name, v9->init(NULL));
        if (argc > 1) {
            dlclose(library);
            puts(argv[1]);
        }
    }
  ]]
  local copy

  before_each(function()
    folder = shell.scratch()
    shell.check { "cp", "-r", NET, folder .. "/out" }
    local header = shell.read(NET .. "/nccl_net.h")
    copy = "#include <stddef.h>\n#include <stdint.h>\n"
      .. header:match("#ifndef TENON_nccl_net_OWN_TYPES(.-)/%* Version 12%.")
    shell.write(folder .. "/copy.h", copy)
  end)

  it(
    "exports v6 and up, and is finalized while its globals live at dlclose, but not at exit",
    function()
      spec.compile(folder, { "cc", "-fPIC", "-c", "out/nccl_net_shims.c", "-o", "shims.o" })
      build("g++", "p.so", OWN, "-fvisibility=hidden", "-fvisibility-inlines-hidden")
      local tables = exports("p.so"):gsub("_Z%S+ ", ""):gsub("ncclNetPlugin_", "")
      assert.equal("v10 v11 v12 v6 v7 v8 v9 ", tables)
      build("cc", "host", NET_HOST)
      assert.equal("eighth newest 0\n", shell.check { "./host", cwd = folder })
      assert.equal(
        "eighth newest 0\nfinalized\nclosed\n",
        shell.check { "./host", "closed", cwd = folder }
      )
    end
  )

  it("does not compile if that copy has another layout", function()
    shell.write(folder .. "/copy.h", (copy:gsub("int regIsGlobal;", "")))
    shell.write(folder .. "/p.cc", OWN)
    local result = shell.run { "g++", "-fsyntax-only", "-Iout", "p.cc", cwd = folder }
    assert.matches("ncclNetProperties_v8_t.speed has another offset", result.err, 1, true)
  end)
end)

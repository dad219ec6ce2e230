-- The life of a ladder: how many there are, their adapters' state, and when it is released.
local Program = require("support.program")
local shell = require("support.shell")
local spec = require("support.spec")

local LAYER = os.getenv("TENON_SOURCE") .. "/runtime/layer"

local COUNTER = {
  ["v1.lua"] = 'slot "int id(void)"',
  ["v2.lua"] = [[
version { release = "report" }
slot "int count(void)" { up = { "count_up", needs = { "id" } } }
]],
  ["v2.c"] = [[
TENON_STATE(int, calls);
static int count_up(ladder_t *ladder) { return ++*calls(ladder); }
static void report(ladder_t *ladder) { printf("released %d\n", *calls(ladder)); }
]],
}

local TABLES = [[
static int one(void) { return 1; }
static int two(void) { return 2; }
const demo_v1_t first = {one}, second = {two};
]]

describe("adapter state", function()
  it("starts at zero for each plugin, and is not shared with another", function()
    local program <close> = Program.new(COUNTER)
    local output = program:run(TABLES .. [[
      static int count(tenon_ladder_t *ladder) { return TENON_TABLE(demo, 2, ladder, NULL)->count(); }
      int main(void)
      {
          tenon_ladder_t *stays = tenon_open(TENON_FAMILY(demo), 1, &first, NULL);
          for (int i = 0; i < 2; i++) {
              tenon_ladder_t *goes = tenon_open(TENON_FAMILY(demo), 1, &second, NULL);
              count(stays), count(stays), count(goes);
              tenon_close(goes);
          }
          tenon_close(stays);
      }
    ]], "-DTENON_LADDERS=2")
    assert.equal("released 1\nreleased 1\nreleased 4\n", output)
  end)

  it("is released at dlclose, and not at exit however the library was loaded", function()
    local program <close> = Program.new(COUNTER)
    program:build("p.so", TABLES .. "TENON_EXPORT(demo, 1, first);")
    program:write(
      "host.c",
      [[
      #include <dlfcn.h>
      #include <string.h>
      #include "demo.h"
      int main(int argc, char **argv)
      {
          void *library = dlopen("./p.so", RTLD_NOW);
          if (strstr(argv[argc - 1], "call"))
              ((demo_v2_t *)dlsym(library, "demoPlugin_v2"))->count();
          return strstr(argv[argc - 1], "close") ? dlclose(library) : 0;
      }
    ]]
    )
    spec.compile(program.folder, { "cc", "host.c", "-o", "host" })
    local function run(steps, env)
      return shell.check { "./host", steps, cwd = program.folder, env = env }
    end
    assert.equal("released 1\n", run("call, close"))
    assert.equal("released 0\n", run("close"))
    assert.equal("", run("call"))
    assert.equal("", run("nothing"))
    assert.equal("", run("call", { LD_PRELOAD = "./p.so" }))
    assert.equal("", run("close", { LD_PRELOAD = "./p.so" }))
  end)
end)

describe("shims and a layer with different numbers of ladders", function()
  local function link(program, in_shims, in_layer)
    program:write("main.c", '#include <stdio.h>\n#include "demo.h"\n' .. TABLES .. [[
      int main(void)
      {
          tenon_ladder_t *a = tenon_open(TENON_FAMILY(demo), 1, &first, NULL);
          tenon_ladder_t *b = tenon_open(TENON_FAMILY(demo), 1, &second, NULL);
          printf("%d %d", TENON_TABLE(demo, 2, a, NULL)->id(), TENON_TABLE(demo, 1, b, NULL)->id());
      }
    ]])
    local script = [[
      cc -c -Iout -DTENON_LAYERS -DTENON_LADDERS="$1" out/demo_shims.c &&
      cc -c -Iout -I"$3" -DTENON_LADDERS="$2" out/demo_layers.c &&
      cc -Iout main.c demo_shims.o demo_layers.o "$3"/*.c -o main && TENON_VALIDATE=1 ./main
    ]]
    return shell.run { "sh", "-c", script, "sh", in_shims, in_layer, LAYER, cwd = program.folder }
  end

  it("reach each plugin if the layer has more, and do not link if it has fewer", function()
    local program <close> = Program.new(COUNTER)
    assert.equal("1 2", link(program, 2, 3).out)
    assert.matches("undefined .*tenon_layer_demo_with_TENON_LADDERS_2", link(program, 2, 1).err)
  end)
end)

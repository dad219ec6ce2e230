-- Families that different releases of Tenon generated, in one program. release-0.1/ holds what
-- that release wrote for the family "early", which has the versions of "demo" below.
local Program = require("support.program")
local shell = require("support.shell")
local spec = require("support.spec")

local EARLY = os.getenv("TENON_SOURCE") .. "/tests/generator/release-0.1/"

local VERSIONS = {
  ["family.lua"] = [[
family "demo" {
  table = "demo_v{N}_t",
  symbol = "demo_v{N}",
  result = { type = "int", ok = "0", unsupported = "-1", out_of_range = "-2" },
}
]],
  ["v1.lua"] = 'slot "int add(int a)"',
  ["v2.lua"] = 'slot "int add(int a, int c)" { default = { c = "10" }, strict = { "c" } }',
}

-- Exports a v1 table of one family, and defines a function that uses it as a host.
local USE = [[
#include <stdio.h>
static int NAME_add(int a) { return a + 1; }
static const NAME_v1_t NAME_table = {NAME_add};
TENON_EXPORT(NAME, 1, NAME_table);
void use_NAME(void)
{
    tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(NAME), 1, &NAME_table, NULL);
    const NAME_v2_t *table = TENON_TABLE(NAME, 2, ladder, NULL);
    table->add(1, 0);
    printf("%d v%d %.1s, ", table->add(2, 10), tenon_served_by(ladder, 2), tenon_last_refusal());
    tenon_close(ladder);
}
]]
local USE_EARLY, USE_DEMO = USE:gsub("NAME", "early"), USE:gsub("NAME", "demo")
local MAIN = [[
void use_early(void), use_demo(void);
int main(void) { use_early(), use_demo(); }
]]
local EXPECTED = "3 v1 b, 3 v1 c, "

describe("the output of 0.1 beside today's", function()
  local program

  local function run(...)
    spec.compile(program.folder, { ... })
    return shell.check { "./a.out", cwd = program.folder }
  end

  setup(function()
    program = Program.new(VERSIONS)
    for _, name in ipairs { "early.h", "early_shims.c" } do
      program:write("out/" .. name, shell.read(EARLY .. name .. ".txt"))
    end
    local shims = { "cc", "-c", "-DTENON_LADDERS=2", "out/early_shims.c", "out/demo_shims.c" }
    spec.compile(program.folder, shims)
  end)

  teardown(function()
    shell.remove(program.folder)
  end)

  it("links in either order", function()
    program:write("early.c", '#include "early.h"\n' .. USE_EARLY)
    program:write("demo.c", '#include "demo.h"\n' .. USE_DEMO .. MAIN)
    assert.equal(EXPECTED, run("cc", "early.c", "demo.c", "early_shims.o", "demo_shims.o"))
    assert.equal(EXPECTED, run("cc", "demo.c", "early.c", "demo_shims.o", "early_shims.o"))
  end)

  it("shares a file with it, whichever header is first, in C and C++", function()
    for _, includes in ipairs {
      '#include "early.h"\n#include "demo.h"\n',
      '#include "demo.h"\n#include "early.h"\n',
    } do
      program:write("both.c", includes .. USE_EARLY .. USE_DEMO .. MAIN)
      program:write("both.cc", '#include "both.c"')
      assert.equal(EXPECTED, run("gcc", "-O2", "both.c", "early_shims.o", "demo_shims.o"))
      assert.equal(EXPECTED, run("clang++", "both.cc", "demo_shims.o", "early_shims.o"))
    end
  end)

  it("is refused by code that has seen only the header of 0.1", function()
    program:write(
      "blind.c",
      [[
      #include "early.h"
      extern const tenon_family_t tenon_family_demo;
      int main(void) { return tenon_open(&tenon_family_demo, 1, "a table", NULL) != NULL; }
    ]]
    )
    assert.equal("", run("cc", "blind.c", "early_shims.o", "demo_shims.o"))
  end)

  it(
    "does not compile shims on the header of another release, as an import would bring it",
    function()
      local function compile(header, shims)
        return shell.run { "cc", "-fsyntax-only", "-include", header, shims, cwd = program.folder }
      end
      assert.matches("generate both again", compile("out/early.h", "out/demo_shims.c").err)
      assert.matches("redefinition", compile("out/demo.h", "out/early_shims.c").err)
    end
  )
end)

describe("a release whose ladders have another layout", function()
  it("keeps its own code for them", function()
    local program <close> = Program.new(VERSIONS)
    for _, name in ipairs { "%s.h", "%s_shims.c" } do
      local text = shell.read(program.folder .. "/out/" .. name:format("demo"))
      local later, count = text:gsub("demo", "early"):gsub("    int index;", "char gap[64];\n%0")
      assert.equal(name == "%s.h" and 0 or 1, count)
      program:write("out/" .. name:format("early"), later)
    end
    local source = '#include "early.h"\n' .. USE_EARLY .. USE_DEMO .. MAIN
    assert.equal("3 v1 c, 3 v1 c, ", program:run(source, "out/early_shims.c", "-DTENON_LADDERS=2"))
  end)
end)

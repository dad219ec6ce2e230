-- Families that the command was not built with: from --spec, and from TENON_MODULE_PATH.
local command = require "tools.command"
local shell = require "support.shell"

local SOURCE = os.getenv "TENON_SOURCE"

local SPEC = {
  ["family.lua"] = [[
family "scale" {
  table = "scale_v{N}_t",
  symbol = "scalePlugin_v{N}",
  result = { type = "int", ok = "0", unsupported = "-1", out_of_range = "-2" },
}]],
  ["v1.lua"] = [[
field "const char *name"
slot "int twice(int value, int *result)" { out = { "result" } }]],
  -- A new name, a wider input and output, and a parameter that has to be 7.
  ["v2.lua"] = [[
slot "int multiply(long number, int mode, long *result)" {
  was = { "twice", number = "value" },
  default = { mode = "7" },
  strict = { "mode" },
  length = { result = "1" },
}]],
}

-- Written for v1.
local SUITE = [[
#include "scale_callers.h"
#include "suites/check.h"

static void doubles(void)
{
    int result = 0;
    CALL_OK(twice, .value = -21, .result = OUTPUT(result));
    CHECK(result == -42, "gave %d", result);
}

static const check_rule_t rules[] = {{"doubles", "It doubles.", .run = doubles, .typical = true}};
const check_suite_t tenon_suite = {CHECK_RULES(rules)};
]]

-- The command's own functions must not take the place of check_fail.
local PLUGIN = [[
#include <stdlib.h>
int check_fail(int value) { return getenv("WRONG") ? value : 2 * value; }
static int twice(int value, int *result) { *result = check_fail(value); return 0; }
struct { const char *name; int (*twice)(int, int *); } scalePlugin_v1 = {"mine", twice};
]]

describe("a family of the user's", function()
  local folder

  local function in_folder(arguments)
    arguments.cwd, arguments.env = folder, arguments.env or {}
    arguments.env.XDG_CACHE_HOME = arguments.env.XDG_CACHE_HOME or folder .. "/cache"
    arguments.env.CC = arguments.env.CC or "./cc"
    return arguments
  end

  local function report(arguments)
    return command.report(in_folder(arguments))
  end

  local function tenon(arguments)
    return command.tenon(in_folder(arguments))
  end

  local function versions(...)
    return command.versions(report({ "inspect", ... }).families[1].tables)
  end

  -- How many modules have been built.
  local function builds()
    return select(2, shell.read(folder .. "/compiled"):gsub("scale_shims%.c", ""))
  end

  lazy_setup(function()
    folder = shell.scratch()
    for name, text in pairs(SPEC) do
      shell.write(folder .. "/my spec/" .. name, text)
    end
    shell.write(folder .. "/my spec/suite/rules.c", SUITE)
    shell.write(folder .. "/plugin.c", PLUGIN)
    -- It is quicker without optimisation, and tells when it has run.
    shell.write(folder .. "/cc", '#!/bin/sh\necho "$@" >>compiled\nexec cc "$@" -O0\n')
    shell.check { "chmod", "+x", folder .. "/cc" }
    shell.check { "cc", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so", cwd = folder }
  end)
  lazy_teardown(function()
    shell.remove(folder)
  end)

  it("is unknown until --spec names it", function()
    assert.matches("no known table.*%-%-spec", report({ "inspect", "plugin.so" }).error.message)
  end)

  it("is built once, by one of several commands that start together", function()
    local script = [[for i in 1 2 3; do "$0" inspect plugin.so --spec 'my spec' & done; wait]]
    local out = shell.check(in_folder { "sh", "-c", script, os.getenv "TENON" })
    assert.equal(3, select(2, out:gsub('scalePlugin_v1, named "mine"', "")))
    assert.same({ 1 }, versions("plugin.so", "--spec", folder .. "/my spec/"))
    assert.equal(1, builds())
  end)

  it("is wrapped, and checked at each version by a suite that knows only the first", function()
    assert.equal(0, tenon({ "wrap", "plugin.so", "-o", "wrapped.so", "--spec=my spec" }).status)
    local checked = report { "check", "wrapped.so", "--spec=my spec" }
    assert.same({ 1, 2 }, command.versions(checked.tables))
    assert.same({}, command.findings(checked, "fail", "warning", "not tested"))
    assert.same(
      {
        "v1 doubles: twice(value -21): gave -21",
        "v2 doubles: multiply(number -21, mode 7): gave -21",
      },
      command.findings(
        report { "check", "wrapped.so", "--spec=my spec", "--rule=doubles", env = { WRONG = "1" } },
        "fail"
      )
    )
  end)

  it("may import another family", function()
    for _, family in ipairs { "nccl_env", "flagcx_net" } do
      shell.check { "cp", "-r", SOURCE .. "/spec/" .. family, folder }
      local stub = ("%s/generated/libtenon-stub-%s.so"):format(os.getenv "TENON_BUILD", family)
      assert.same(versions(stub), versions(stub, "--spec", family))
    end
  end)

  it("is built again if its module was damaged", function()
    shell.check { "sh", "-c", "truncate -s 5000 cache/tenon/*/scale.so", cwd = folder }
    assert.same({ 1 }, versions("plugin.so", "--spec=my spec"))
  end)

  it("is built again after an edit that leaves the size and the time as they were", function()
    local path = folder .. "/my spec/family.lua"
    shell.check { "cp", "-p", path, folder .. "/before" }
    shell.write(path, (SPEC["family.lua"]:gsub("scalePlugin", "otherPlugin")))
    shell.check { "touch", "-r", folder .. "/before", path }
    assert.equal("no-table", report({ "inspect", "plugin.so", "--spec=my spec" }).error.cause)
    shell.write(path, SPEC["family.lua"])
  end)

  it("stops at a new file with an error, and does not use the module from before", function()
    shell.write(folder .. "/my spec/v3.lua", 'slot "int reset(void)"')
    local result = tenon { "inspect", "plugin.so", "--spec=my spec" }
    os.remove(folder .. "/my spec/v3.lua")
    assert.same({ 2, "" }, { result.status, result.out })
    assert.matches("v3.lua:1: the table gains reset", result.err, 1, true)
  end)

  it("is never kept where others could replace it", function()
    shell.check { "sh", "-c", 'mkdir -m 777 -p open/tenon "open/tenon-cache-$(id -u)"', cwd = folder }
    local env = { XDG_CACHE_HOME = folder .. "/open", TMPDIR = folder .. "/open" }
    local result = tenon { "inspect", "plugin.so", "--spec=my spec", env = env }
    assert.equal(2, result.status)
    assert.matches("a folder that only you can write", result.err)
  end)

  it("is built on one machine, for another that has no compiler", function()
    local result = tenon { "inspect", "plugin.so", "--spec=my spec", env = { CC = "no-such-cc" } }
    assert.matches("there is no C compiler here.*TENON_MODULE_PATH", result.err)

    shell.check(in_folder { os.getenv "TENON_GEN", "module", "my spec", "-o", "built" })
    shell.check { "sh", "-c", "mv built copied && rm -r 'my spec' cache", cwd = folder }
    local function bare(arguments)
      arguments.env = { PATH = "", TENON_MODULE_PATH = "copied" }
      return report(arguments)
    end
    assert.same({ 1, 2 }, bare({ "wrap", "plugin.so", "-o", "w.so" }).families[1].offered_versions)
    assert.equal("pass", bare({ "check", "w.so", "--rule=doubles" }).result)
  end)

  it("is refused, with the cause, if another release built it", function()
    local release = shell.check({ os.getenv "TENON", "--version" }):match "[%d.]+"
    local module = shell.read(folder .. "/copied/scale.so")
    shell.write(
      folder .. "/old/scale.so",
      (module:gsub(release:gsub("%.", "%%.") .. "\0", ("9"):rep(#release) .. "\0"))
    )
    local result = tenon { "inspect", "plugin.so", env = { TENON_MODULE_PATH = "old" } }
    assert.matches("old/scale.so is a module of Tenon 9+, and this is", result.err)
    assert.equal(2, result.status)
  end)
end)

describe("the spec is the only source:", function()
  local families = shell.check { "ls", SOURCE .. "/spec" }

  it("the command and the runtime name no family and no host", function()
    local words = { "grep", "-r", "-i", "-n", "-w", "cli", "runtime", cwd = SOURCE }
    for family in families:gmatch "%S+" do
      table.insert(words, "-e" .. family)
      table.insert(words, "-e" .. family:match "^[^_]+")
    end
    assert.equal("", shell.run(words).out)
  end)

  it("the manual gives each family the versions that its spec has", function()
    local manual, rows = shell.read(SOURCE .. "/docs/families.md"), 0
    for family, oldest, newest in manual:gmatch "\n| %[`([%w_]+)`%]%S* | (%d+)[^|]-(%d*) |" do
      local numbers = {}
      for number in shell.check({ "ls", "-v", SOURCE .. "/spec/" .. family }):gmatch "v(%d+)%.lua" do
        table.insert(numbers, number)
      end
      assert.same(
        { numbers[1], numbers[#numbers] },
        { oldest, newest ~= "" and newest or oldest },
        family
      )
      rows = rows + 1
    end
    assert.is_true(rows >= 6)
  end)

  it("each family has a module, and each suite a family", function()
    local listed = {}
    for _, rule in ipairs((command.report { "check", "--list" })) do
      listed[rule.family] = true
    end
    for suite in shell.check({ "sh", "-c", "ls -d */", cwd = SOURCE .. "/suites" }):gmatch "[%w_]+" do
      assert.is_true(listed[suite], suite)
    end
    for family in families:gmatch "%S+" do
      assert.equal(0, command.tenon({ "check", "--list", "--family", family }).status, family)
    end
  end)
end)

it("the callers of awkward families compile without a warning", function()
  local out = shell.scratch()
  for name, spec in pairs { probe = "trace/probe", sampler = "generator/sampler" } do
    shell.check { os.getenv "TENON_GEN", "generate", SOURCE .. "/tests/" .. spec, "-o", out }
    local header = ("%s/%s_callers.h"):format(out, name)
    shell.check { "cc", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I", SOURCE, "-xc", header }
  end
  shell.remove(out)
end)

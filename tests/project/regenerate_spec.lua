-- `meson compile` in a clone, as its specs change. Each case starts where the last one ended.
local project = require "project.project"
local shell = require "support.shell"

local PLUGIN = "backends/nccl/libnccl-net-tenon-tcp.so"
local BARE = "-Dauto_features=disabled"

local versions = project.net_versions()
local NEXT = versions[#versions] + 1

local NEXT_SPEC = [[
slot "ncclResult_t regMr(void *comm, void *data, size_t size, int type, int priority, void **mhandle)" {
  doc = "Registers memory, urgently.",
  default = { priority = "5" },
  strict = { "priority" },
}
struct "ncclNetProperties_v{N}_t" {
  field "int64_t lanes" { after = "guid", default = "1" },
}
]]

local NEW_FAMILY = {
  ["spec/gadget/family.lua"] = [[
family "gadget" {
  table = "gadget_v{N}_t",
  symbol = "gadgetPlugin_v{N}",
  result = { type = "int", ok = "0", unsupported = "-1" },
}]],
  ["spec/gadget/v1.lua"] = 'slot "int start(int gear)" { stub = "succeed" }',
  ["suites/gadget/suite.c"] = [[
#include "gadget_callers.h"
#include "suites/check.h"

static void starts(void)
{
    CALL_OK(start, .gear = 1);
}

static const check_rule_t rules[] = {{"starts", "It starts.", .run = starts}};
const check_suite_t tenon_suite = {CHECK_RULES(rules)};
]],
}

describe("meson compile", function()
  local scratch, source, build, spec, header

  local function compile()
    return shell.run { "meson", "compile", "-C", build, "nccl-net-tenon-tcp", "tenon-demo" }
  end

  local function compiled()
    local result = compile()
    assert(result.status == 0, result.out .. result.err)
    return result.out
  end

  local function demo(dir)
    return project.verified(shell.check { "examples/tenon-demo", PLUGIN, cwd = dir or build })
  end

  local function changes()
    return shell.check { "git", "status", "--porcelain", cwd = source }
  end

  lazy_setup(function()
    scratch = shell.scratch()
    source, build = scratch .. "/clone", scratch .. "/build"
    spec = ("%s/spec/nccl_net/v%d.lua"):format(source, NEXT)
    header = source .. "/generated/nccl_net/nccl_net.h"
    shell.check { "git", "clone", "-q", project.repository(scratch .. "/origin"), source }
    project.configure(source, build, BARE, "-Dcommand=enabled")
  end)

  lazy_teardown(function()
    shell.remove(scratch)
  end)

  it("builds a plugin that serves every version, and leaves the clone as it was", function()
    compiled()
    assert.same(versions, demo())
    assert.equal("", changes())
  end)

  it("does nothing when nothing has changed", function()
    assert.matches("no work to do", compiled())
  end)

  it("notices an added version, which the unedited plugin then serves", function()
    shell.write(spec, NEXT_SPEC)
    compiled()
    assert.matches("int priority", shell.read(header))
    assert.equal(NEXT, demo()[#versions + 1])
    for _, change in ipairs(project.lines(changes())) do
      assert(change:match "^...generated/" or change:match "^...spec/", change)
    end
  end)

  it("gives a `tenon check` that passes the unedited plugin at that version", function()
    local modules = { "cli/modules/nccl_net.so", "cli/modules/nccl_net.suite.so" }
    shell.check { "ninja", "cli/tenon", cwd = build, table.unpack(modules) }
    local report =
      shell.check { "cli/tenon", "check", PLUGIN, "--abi", NEXT, "--timeout=60", "-v", cwd = build }
    assert.matches("nccl_net v" .. NEXT .. ": pass", report)
    assert.matches("pass +properties%-written\n.*pass +transfer\n", report)
  end)

  it("lets a host that is written against that version move data", function()
    local host = shell.read(source .. "/examples/demo.c")
    host = host:gsub("_v12_t", "_v" .. NEXT .. "_t"):gsub("nccl_net, 12", "nccl_net, " .. NEXT)
    local calls
    host, calls = host:gsub("NCCL_PTR_HOST, &region", "NCCL_PTR_HOST, 5, &region")
    assert.equal(2, calls)
    shell.write(source .. "/examples/demo.c", host)
    compiled()
    local output = shell.check { "examples/tenon-demo", PLUGIN, NEXT, cwd = build }
    shell.check { "git", "checkout", "examples/demo.c", cwd = source }
    assert.same({ NEXT }, project.verified(output))
  end)

  it("notices an edit", function()
    shell.write(spec, (NEXT_SPEC:gsub("priority", "urgency")))
    compiled()
    assert.matches("int urgency", shell.read(header))
  end)

  it("stops at a bad spec with its file, line and cause, and keeps the last output", function()
    local before = shell.read(header)
    shell.write(spec, (NEXT_SPEC:gsub("  default[^\n]*\n  strict[^\n]*", "")))
    for _ = 1, 2 do
      local result = compile()
      assert.not_equal(0, result.status)
      assert.matches("v" .. NEXT .. "%.lua:1: [^\n]*priority", result.out)
    end
    assert.equal(before, shell.read(header))
  end)

  it("notices a removed version", function()
    assert(os.remove(spec))
    compiled()
    assert.same(versions, demo())
    assert.equal("", changes())
  end)

  it("notices a new family and its suite, with no other edit, and notices when they go", function()
    for path, text in pairs(NEW_FAMILY) do
      shell.write(source .. "/" .. path, text)
    end
    compiled()
    shell.check { "meson", "compile", "-C", build, "tenon-stub-gadget", "gadget", "gadget.suite" }
    local report =
      shell.check { "cli/tenon", "check", "generated/libtenon-stub-gadget.so", "-v", cwd = build }
    assert.matches("gadget v1: pass.*pass +starts\n", report)
    assert.equal("?? generated/gadget/\n?? spec/gadget/\n?? suites/gadget/\n", changes())

    shell.check { "git", "clean", "-d", "--force", "--quiet", cwd = source }
    compiled()
    assert.equal(
      2,
      shell.run({ "cli/tenon", "check", "--list", "--family=gadget", cwd = build }).status
    )
    assert.equal("", changes())
  end)

  it("undoes an edit to generated/", function()
    shell.write(header, "#error edited by hand\n")
    compiled()
    assert.equal("", changes())
  end)

  it("builds from generated/ where there is no Lua, and says so", function()
    local bin, bare = scratch .. "/bin", scratch .. "/bare"
    local all_but_lua = [[mkdir "$1" && IFS=: &&
      for dir in $PATH; do cp -sn "$dir"/* "$1"; done; rm "$1"/lua*]]
    shell.check { "sh", "-c", all_but_lua, "link", bin }
    shell.write(spec, "This would stop the generator.")
    local env = { PATH = bin }
    local summary =
      shell.check { "meson", "setup", bare, source, "-Dbuildtype=plain", BARE, env = env }
    assert.matches("NO, using the committed generated/", summary)
    shell.check { "meson", "compile", "-C", bare, "nccl-net-tenon-tcp", "tenon-demo", env = env }
    assert.same(versions, demo(bare))
  end)
end)

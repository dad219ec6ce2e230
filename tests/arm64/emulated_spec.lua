-- The arm64 build, under qemu-user. Started by tests/arm64/run.
local project = require "project.project"
local shell = require "support.shell"

local tenon = project.build .. "/cli/tenon"
local demo = project.build .. "/examples/tenon-demo"
local plugin = project.build .. "/backends/nccl/libnccl-net-tenon-tcp.so"

describe("on arm64", function()
  local scratch

  local function emulate(command)
    return shell.check { "qemu-aarch64", cwd = scratch, env = command.env, table.unpack(command) }
  end

  before_each(function()
    scratch = shell.scratch()
  end)

  after_each(function()
    shell.remove(scratch)
  end)

  it("the TCP plugin moves data at every version, and leaves a trace", function()
    local output = emulate { demo, plugin, env = { TENON_TRACE = "trace" } }
    assert.same(project.net_versions(), project.verified(output))
    local _, sends = emulate({ tenon, "trace", "show", "--run=all", "trace" }):gsub(" isend%(", "")
    assert.equal(3 * #project.net_versions(), sends)
  end)

  it("the TCP plugin passes tenon check", function()
    local report = emulate { tenon, "check", plugin, "--abi=12", "--timeout=120" }
    assert.matches("nccl_net v12: pass", report)
  end)

  it("a wrapped v6 plugin moves data at every version", function()
    emulate { tenon, "wrap", plugin, "--abi=6", "-o", "v6.so" }
    local report = emulate { tenon, "wrap", "./v6.so", "-o", "all.so" }
    assert.matches("nccl_net: has v6, offered as v2 ", report)
    assert.same(project.net_versions(), project.verified(emulate { demo, "./all.so" }))
  end)
end)

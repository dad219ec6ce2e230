-- The rig itself: it has to notice what goes wrong, and say so.
local rig = require "nvidia.rig"
local shell = require "support.shell"

local tcp = os.getenv "TRACED_TCP_NET"
local net = "--net=" .. tcp

local function fails(status, words, job)
  local result = rig.run(job)
  assert.matches(words, result.err, 1, true)
  assert.equal(status, result.status)
  return result
end

describe("nccl-rig", function()
  it("notices a plugin that damages data", function()
    local damaging = "--net=" .. os.getenv "TENON_BUILD" .. "/tests/nccl_net/libnet-damaging.so"
    fails(1, "all-to-all 1000: element ", { damaging, "all-to-all 1000" })
  end)

  it("does not let NCCL fall back to a transport of its own", function()
    fails(1, "create world: invalid usage", { "--net=/no/such/plugin.so", "all-reduce 1" })
  end)

  it("notices ranks that disagree on the operator", function()
    fails(1, ": element ", { net, "0: all-reduce 1000", "1: all-reduce 1000 op=max" })
  end)

  it("passes on NCCL's error when a rank is killed", function()
    local job = { net, "all-reduce 10", "barrier", "1: kill", "all-reduce 1M" }
    fails(1, "remote process exited", job)
  end)

  it("says where each rank is when time runs out", function()
    local job = { net, "--timeout=1", "1: sleep 100000", "all-reduce 10" }
    assert.matches("rank 1 was still at '", fails(124, "rank 0 was still at '", job).err)
  end)

  it("refuses a wrong script before it starts", function()
    for step, words in pairs {
      ["allreduce 1"] = "'allreduce' is none of: create",
      ["all-reduce"] = "a number is missing",
      ["all-reduce 1G"] = "'1G' is not a number",
      ["all-reduce 1 type=half"] = "'half' is none of: uint8",
      ["2: barrier"] = "'2' is not a number from 0 to 1",
      ["send 1"] = "peer= is missing",
      [""] = "'' is none of",
    } do
      fails(2, words, { step })
    end
    fails(2, "tests/nvidia/install fetches NCCL", { "--nccl=2.1", "barrier" })
  end)

  it("does what its manual shows", function()
    local scratch = shell.scratch()
    finally(function()
      shell.remove(scratch)
    end)
    shell.check { "ln", "-s", tcp, scratch .. "/libnccl-net-mine.so" }
    shell.check { "ln", "-s", os.getenv "NCCL_RIG", os.getenv "TENON", scratch }
    local page = shell.read(os.getenv "TENON_SOURCE" .. "/docs/real-nccl.md"):gsub("\\\n", "")
    local examples = 0
    for command in page:gmatch "\n%$ ([^\n]*nccl%-rig %-%-[^\n]*)" do
      if not command:find "--timeout" then -- that one hangs, as above
        local path = scratch .. ":" .. os.getenv "PATH"
        shell.check { "sh", "-c", command, cwd = scratch, env = { PATH = path } }
        examples = examples + 1
      end
    end
    assert.is_true(examples > 0)
  end)
end)

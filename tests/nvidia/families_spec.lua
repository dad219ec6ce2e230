-- Plugins of v1, under NCCL 2.32.3, through every step up to the newest version that it loads.
local rig = require "nvidia.rig"
local shell = require "support.shell"

local plugins = os.getenv "NVIDIA_BUILD" .. "/libfirst-versions.so"

local function run(job)
  table.insert(job, 1, "--net=" .. os.getenv "TRACED_TCP_NET")
  local result = rig.run(job)
  assert(result.status == 0, result.out .. result.err)
  return result.out
end

local function lines(out, prefix)
  local found = {}
  for line in out:gmatch(prefix .. "([^\n]*)") do
    found[#found + 1] = line
  end
  return found
end

describe("under NCCL 2.32.3", function()
  it("the plugins are offered at one version each", function()
    local symbols = shell.check { "nm", "-D", "--defined-only", "--format=just-symbols", plugins }
    assert.equal("ncclEnvPlugin_v2\nncclProfiler_v7\nncclTunerPlugin_v6\n", symbols)
  end)

  it("a v1 tuner's choice is taken", function()
    local small, large = "all-reduce 100", "all-reduce 1M"
    local alone = run { small, large }
    assert.equal(0, rig.passes(alone, small, "tree, Simple"), alone)
    assert.equal(0, rig.passes(alone, large, "ring, LL, 1 channel"), alone)

    local out = run { small, large, NCCL_TUNER_PLUGIN = plugins }
    assert.same({ "2 ranks on 2 nodes", "2 ranks on 2 nodes" }, lines(out, "tuner: "))
    assert.equal(2, rig.passes(out, small, "tree, Simple, 1 channel"), out)
    assert.equal(2, rig.passes(out, large, "ring, LL, 1 channel"), out)
  end)

  it("a v1 profiler sees each all-reduce with its count and type", function()
    local out = run {
      "all-reduce 1000 times=2",
      "all-reduce 4099 type=float32",
      "all-reduce 7 type=uint8",
      "all-reduce 64K type=float64",
      NCCL_PROFILER_PLUGIN = plugins,
    }
    for rank = 0, 1 do
      assert.same({
        "0: func 4, count 1000, type 2",
        "1: func 4, count 1000, type 2",
        "2: func 4, count 4099, type 7",
        "3: func 4, count 7, type 1",
        "4: func 4, count 65536, type 8",
      }, lines(out, ("profiler: rank %d, number "):format(rank)))
    end
  end)

  it("a v1 env plugin's settings replace the environment's", function()
    local out =
      run { "all-reduce 100", NCCL_ALGO = "Ring", NCCL_PROTO = "LL", NCCL_ENV_PLUGIN = plugins }
    assert.equal("NCCL 2.32.3", lines(out, "env: ")[1])
    assert.equal(2, rig.passes(out, "all-reduce 100", "tree, Simple"), out)
  end)
end)

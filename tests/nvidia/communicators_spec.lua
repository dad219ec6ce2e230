local rig = require "nvidia.rig"

local tcp = "--net=" .. os.getenv "TRACED_TCP_NET"

for _, release in ipairs { "2.29.3", "2.32.3" } do
  local nccl = "--nccl=" .. release

  describe("under NCCL " .. release, function()
    for shares, words in pairs { [0] = "resources of their own", "the resources of their parent" } do
      it("communicators come and go in mixed order, and children have " .. words, function()
        local out, slots = rig.validate {
          nccl,
          tcp,
          "--ranks=3",
          "create world",
          "all-reduce 1000",
          "1-2: create pair",
          "split halves colors=2",
          "1-2: all-to-all 1000 comm=pair",
          "barrier",
          "destroy world",
          "all-reduce 1000 comm=halves",
          "barrier",
          "1-2: abort pair",
          "0,2: all-to-all 1000 comm=halves",
          "destroy halves",
          -- With no communicator left, NCCL unloads the plugin. 2.29.3 could not load it again.
          "0-1: create again",
          "0-1: all-reduce 2000 comm=again",
          NCCL_COMM_SPLIT_SHARE_RESOURCES = shares,
          NCCL_NET_PLUGIN_REF_COUNT = release == "2.29.3" and 1 or 0,
          NCCL_BUFFSIZE = 1 << 18,
        }
        assert.equal(2, rig.passes(out, "0-1: all-reduce 2000 comm=again"), out)
        assert.equal(slots.init.calls, slots.finalize.calls)
      end)
    end

    it("a communicator is aborted with requests open, and another goes on", function()
      local out = rig.validate {
        nccl,
        tcp,
        "create world",
        "create doomed",
        "all-reduce 1000 comm=doomed",
        "0: all-reduce 100000 comm=doomed wait=no",
        "0: sleep 200",
        "barrier",
        "0: abort doomed",
        "barrier",
        "1: abort doomed",
        "all-reduce 3000",
      }
      assert.equal(2, rig.passes(out, "all-reduce 3000"), out)
    end)
  end)
end

it("NCCL 2.29.3 finalizes a plugin whose init failed, and goes on to its own sockets", function()
  local result = rig.run {
    "--nccl=2.29.3",
    "all-reduce 1000",
    NCCL_NET_PLUGIN = os.getenv "TRACED_TCP_NET",
    NCCL_IB_DISABLE = 1,
    NCCL_DEBUG = "INFO",
    TENON_FAULT = "init=ncclSystemError",
    TENON_VALIDATE = "abort",
  }
  assert.equal(0, result.status, result.err)
  assert.matches("Failed to initialize NET plugin tenon-tcp", result.out, 1, true)
  assert.equal(2, rig.passes(result.out, "all-reduce 1000"))
end)

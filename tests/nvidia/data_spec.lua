local rig = require "nvidia.rig"
local shell = require "support.shell"

local tcp = os.getenv "TRACED_TCP_NET"

-- No multiple of anything, and enough to go round each of NCCL's buffers.
local COUNTS = { Simple = 1300003, LL = 200003 }

describe("NCCL 2.32.3 moves data", function()
  local scratch, wrapped
  lazy_setup(function()
    scratch = shell.scratch()
    wrapped = scratch .. "/wrapped.so"
    local v6 = os.getenv "NVIDIA_BUILD" .. "/libnccl-net-nvidia-v6.so"
    shell.check { os.getenv "TENON", "wrap", v6, "-o", wrapped }
  end)
  lazy_teardown(function()
    shell.remove(scratch)
  end)

  for _, ranks in ipairs { 2, 4 } do
    for _, protocol in ipairs { "Simple", "LL" } do
      it(("over TCP, on %d ranks, with %s"):format(ranks, protocol), function()
        rig.move_data(tcp, ranks, protocol, COUNTS[protocol])
      end)

      it(
        ("through NVIDIA's v6 plugin, wrapped, on %d ranks, with %s"):format(ranks, protocol),
        function()
          rig.move_data(wrapped, ranks, protocol, COUNTS[protocol] // 4)
        end
      )
    end
  end

  it("in every collective, type and operator that the rig has", function()
    local steps = {
      "all-reduce 100003 type=uint8",
      "all-reduce 777 type=int64 op=min",
      "all-reduce 5000 type=float64 op=max",
      "reduce 30001 root=2 op=max",
      "reduce-scatter 4001 type=float32 op=min",
      "broadcast 70001 root=1",
      "all-gather 50001",
    }
    local job = { "--net=" .. tcp, "--ranks=3", table.unpack(steps) }
    job.NCCL_WORK_ARGS_BYTES = 128 -- so that works reach the kernel through a buffer
    job.NCCL_ALGO = "Ring;allreduce:Tree"
    local out = rig.validate(job)
    for _, step in ipairs(steps) do
      assert.equal(3, rig.passes(out, step, step:find "^all%-reduce" and "tree" or "ring"), out)
    end
  end)
end)

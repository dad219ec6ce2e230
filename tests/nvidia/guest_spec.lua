-- Runs inside the guest, where everything is slow: the counts and NCCL's buffers are small.
local rig = require "nvidia.rig"

describe("NCCL 2.32.3 moves data over Soft-RoCE", function()
  for ranks, protocol in pairs { [2] = "Simple", [4] = "LL" } do
    it(("on %d ranks, with %s"):format(ranks, protocol), function()
      rig.move_data(os.getenv "TRACED_VERBS_NET", ranks, protocol, ranks == 2 and 50021 or 10007)
    end)
  end
end)

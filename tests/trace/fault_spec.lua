local rig = require("trace.rig")

before_each(rig.start)
after_each(rig.stop)

-- "CALL:RESULT" for each call that fails. The output stays 7 only if the plugin was not called.
local function failures(fault, calls, rank)
  local script = { "devices " .. calls, TENON_FAULT = fault, TENON_TRACE = "", TENON_RANK = rank }
  return (rig.play_quietly(script):gsub(",7\n", " "))
end

describe("TENON_FAULT", function()
  it("fails the calls that it names", function()
    assert.equal("3:2 ", failures("devices=ncclSystemError@3", 5))
    assert.equal("4:2 5:2 ", failures("devices=ncclSystemError@4+", 5))
    assert.equal("1:6 2:6 ", failures("nccl_net.devices=ncclRemoteError", 2))
    assert.equal("1:-3 4:5 ", failures("devices=-3@1,isend=1, devices=ncclInvalidUsage@4", 5))
    assert.equal("", failures("other_family.open=1", 5))
  end)

  it("fails at random, alike for one seed", function()
    local first = failures("devices=1@2.5%/seed=1", 20000)
    local _, count = first:gsub(" ", "")
    assert.is_true(count > 420 and count < 580)
    assert.equal(first, failures("devices=1@2.5%/seed=1", 20000))
    assert.not_equal(first, failures("devices=1@2.5%/seed=2", 20000))
    assert.equal("", failures("devices=1@0%", 1000))
  end)

  it("keeps to one rank", function()
    assert.equal("2:1 ", failures("devices=1@2/rank=3", 3, "3"))
    assert.equal("", failures("devices=1@2/rank=3", 3, "0"))
  end)

  it("delays a call, and marks it in the trace", function()
    assert.equal("", rig.play_quietly { "devices 2", TENON_FAULT = "devices=delay:50ms@2" })
    local records = rig.records()
    assert.same({ nil, true }, { records[1].injected, records[2].injected })
    assert.is_true(records[2].duration_ns > 49e6)
  end)

  it("keeps one request from ever completing", function()
    local script =
      { "isend p c 8", "isend q c 8", "test p 1", "test q 5000", "isend r c 8", "test r 1" }
    script.TENON_FAULT = "isend=stall@2"
    assert.equal("done\nnot done\ndone\n", rig.play_quietly(script))
    assert.matches("polled 5,000 times (an injected fault)", rig.text("pending"), 1, true)
  end)

  it("keeps a call from returning", function()
    rig.launch { "ready", "devices 2", TENON_FAULT = "devices=hang@2" }
    rig.eventually(function()
      return rig.tenon("pending").out:find("entered devices [%d.]+ m?s ago, and has not returned")
    end)
  end)

  it("leaves a handle open when its close fails", function()
    local script = { "connect c a", "closeSend c", "closeSend c", TENON_VALIDATE = "abort" }
    script.TENON_FAULT = "closeSend=ncclSystemError@1"
    rig.play_quietly(script)
  end)

  for fault, cause in pairs {
    ["isnd=ncclSystemError@1"] = "there is no slot 'isnd'; nccl_net has init devices",
    ["nccl_net.isnd=1"] = " isend irecv ",
    ["isend=ncclSytemError"] = "it takes ncclSuccess, ncclUnhandledCudaError, ncclSystemError,",
    ["regMr=stall"] = "regMr cannot be made to stall",
    ["isend"] = "write SLOT=ACTION@N",
    ["isend=4294967296"] = "cannot be made to return",
    ["isend="] = "cannot be made to return",
    ["isend=1@0"] = "counted from 1",
    ["isend=1@101%"] = "P% (at random)",
    ["isend=1@99999999999999999999999"] = "after '@'",
    ["isend=delay:5"] = "delay:10ms",
    ["isend=1/rnak=2"] = "rank=R or seed=S",
    ["isend=1/rank=2"] = "no launcher gave this process a rank",
  } do
    it("refuses " .. fault .. " at load", function()
      local result = rig.play { "devices 1", TENON_FAULT = "test=1@5," .. fault }
      assert.equal(2, result.status)
      assert.matches("TENON_FAULT: '" .. fault .. "': ", result.err, 1, true)
      assert.matches(cause, result.err, 1, true)
    end)
  end

  it("warns of a family that may be misspelt", function()
    local result = rig.play { "devices 1", TENON_FAULT = "nccl_nte.devices=1" }
    assert.same({ 0, "" }, { result.status, result.out })
    assert.matches("no family 'nccl_nte'", result.err)
  end)
end)

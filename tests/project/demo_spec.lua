-- The example host is only evidence if it fails when it should.
local project = require "project.project"
local shell = require "support.shell"

local DEMO = project.build .. "/examples/tenon-demo"
local TCP = project.build .. "/backends/nccl/libnccl-net-tenon-tcp.so"
local FAULTY = project.build .. "/tests/project/libfaulty.so"

describe("tenon-demo", function()
  it("tries every version, or those that are named", function()
    assert.same(project.net_versions(), project.verified(shell.check { DEMO, TCP }))
    assert.same({ 9, 3 }, project.verified(shell.check { DEMO, TCP, "9", "3" }))
  end)

  for fault, message in pairs {
    flip = "byte 4098 of 4099 arrived changed",
    shorten = "4099 bytes were sent and 4098 arrived",
    fail = "isend failed with result 2",
    crash = "Killed",
  } do
    it("reports a plugin whose sends " .. fault, function()
      local result = shell.run { DEMO, FAULTY, "12", env = { FAULT = fault, REAL_PLUGIN = TCP } }
      assert.same({ 1, "ncclNetPlugin_v12  FAILED\n" }, { result.status, result.out })
      assert.matches(message, result.err)
    end)
  end

  it("takes the symbol that was asked for and no other", function()
    local result = shell.run { DEMO, FAULTY, "11", "12", env = { FAULT = "", REAL_PLUGIN = TCP } }
    assert.equal(1, result.status)
    assert.matches("ncclNetPlugin_v11", result.err)
    assert.same({ 12 }, project.verified(result.out))
  end)

  it("refuses wrong usage", function()
    for _, command in ipairs { { DEMO }, { DEMO, TCP, "1" }, { DEMO, TCP, "6x" }, { DEMO, TCP, "" } } do
      assert.equal(2, shell.run(command).status)
    end
  end)
end)

-- Runs inside the guest.
local command = require "tools.command"

describe("tenon check on the verbs plugin", function()
  for family, versions in pairs {
    nccl_net = { 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 },
    nccl_gin = { 11, 12, 13 },
    nccl_rma = { 13, 14, 15, 16, 17 },
  } do
    it("passes every version of " .. family, function()
      local report, status =
        command.report { "check", os.getenv "PLUGIN", "--family", family, "--timeout=60" }
      assert.same({}, command.findings(report, "fail"))
      -- Like NCCL's own InfiniBand transport, it cuts a send that is too large.
      for _, warning in ipairs(command.findings(report, "warning")) do
        assert.matches("larger%-send: .* was cut short", warning)
      end
      assert.same(versions, command.versions(report.tables))
      for _, checked in ipairs(report.tables) do
        assert.equal(family == "nccl_net" and "warning" or "pass", checked.result)
      end
      assert.equal(0, status)
    end)
  end
end)

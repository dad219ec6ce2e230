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
      -- Soft-RoCE takes no GPU memory. And before v8 a plugin cannot say that it has to cut sends.
      for _, warning in ipairs(command.findings(report, "warning")) do
        local is_expected = warning:find "^v%d+ gpu%-memory: "
          or warning:find "^v[2-7] larger%-send"
        assert(is_expected, warning)
      end
      assert.same(versions, command.versions(report.tables))
      for _, checked in ipairs(report.tables) do
        assert.not_equal("not tested", checked.result)
      end
      assert.equal(0, status)
    end)
  end
end)

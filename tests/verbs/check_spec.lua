-- Runs inside the guest, which is slow. The shims are the same as over TCP, where every rule runs at
-- every version. So here they run only at the ends, and at versions that have rules of their own.
local command = require "tools.command"

local families = {
  nccl_net = {
    all = { 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 },
    fully = { 2, 8, 12 },
    rule = "transfer",
  },
  nccl_gin = { all = { 11, 12, 13 }, fully = { 11, 13 }, rule = "put-alone" },
  nccl_rma = { all = { 13, 14, 15, 16, 17 }, fully = { 17 }, rule = "put-alone" },
}

local function check(family, option)
  return command.report { "check", os.getenv "PLUGIN", "--family", family, "--timeout=60", option }
end

describe("tenon check on the verbs plugin", function()
  for name, family in pairs(families) do
    it("moves data at every version of " .. name, function()
      local report = check(name, "--rule=" .. family.rule)
      assert.same({}, command.findings(report, "fail", "warning", "not tested"))
      assert.same(family.all, command.versions(report.tables))
    end)

    for _, version in ipairs(family.fully) do
      it(("passes %s v%d"):format(name, version), function()
        local report, status = check(name, "--abi=" .. version)
        assert.same({}, command.findings(report, "fail"))
        -- Soft-RoCE takes no GPU memory. And before v8 a plugin cannot say that it has to cut sends.
        for _, warning in ipairs(command.findings(report, "warning")) do
          assert(warning:find "^v%d+ gpu%-memory: " or warning:find "^v2 larger%-send", warning)
        end
        assert.same({ version }, command.versions(report.tables))
        assert.equal(0, status)
      end)
    end
  end
end)

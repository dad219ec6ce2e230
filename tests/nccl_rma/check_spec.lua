local command = require "tools.command"

local function check_flawed(flaw, ...)
  return command.report { "check", os.getenv "FLAWED_RMA", env = { FLAW = flaw }, ... }
end

describe("the GIN and RMA suite", function()
  for family, versions in pairs { nccl_gin = { 11, 12, 13 }, nccl_rma = { 13, 14, 15, 16, 17 } } do
    it("passes the TCP plugin at every version of " .. family, function()
      local report, status = command.report { "check", os.getenv "TCP_PLUGIN", "--family", family }
      assert.same({}, command.findings(report, "fail", "warning", "not tested"))
      assert.same(versions, command.versions(report.tables))
      assert.same({ "pass", 0 }, { report.result, status })
    end)
  end

  it("passes the flawed plugin while it has no flaw", function()
    assert.same({}, command.findings(check_flawed "", "fail", "warning", "not tested"))
  end)

  -- Each flaw, the rule that catches it, and part of what that says.
  local flaws = {
    { "wrong-type", "properties", "netDeviceType is 0" },
    { "handle-overrun", "connect", "wrote past the end of the handle" },
    { "false-alarm", "connect", "reports an error, though nothing has failed" },
    { "increment-adds-value", "signal", "the signal is 0x4d, not 0x1" },
    { "narrow-signals", "signal", "the signal is 0x100000000, not 0x300000000" },
    { "no-request", "put", "gave no request" },
    { "drops-own-puts", "put", "in the data from the rank itself" },
    { "puts-one-more", "put-alone", "bytes beside the data have changed" },
    { "gets-off-by-one", "get", "byte 0 of" },
    { "one-context", "contexts", "returned ncclInvalidUsage" },
    { "loses-an-addition", "signal-sum", "the signal is 0x4eb6, not 0x4ee8" },
    { "signal-passes-own-put", "signal-order", "in a put whose signal is visible" },
    { "signal-passes-earlier-put", "signal-order", "in a put before a visible signal" },
    { "weak-signal-passes-put", "weak-signal", "in a put whose signal is visible" },
    { "keeps-peer-list", "peers", "returned ncclInvalidArgument" },
    { "drops-aggregated-puts", "aggregation", "in aggregated puts whose signal is visible" },
    { "flush-leaves-aggregate", "aggregation", "a request to finish", timeout = 2 },
    { "wide-rma-properties", "rma-properties", "wrote past the end of `rmaProps`" },
    { "ignores-abort", "abort", "did not return", result = "warning", timeout = 2 },
    { "shallow-queue", "queue-depth", "returned ncclInternalError" },
    { "loose-bounds", "bounds", "past the end of its region", result = "warning" },
    { "hides-death", "dead-rank", "an error, since the rank", timeout = 1 },
  }
  for _, case in ipairs(flaws) do
    local flaw, rule, words = table.unpack(case)
    it("catches the flaw " .. flaw, function()
      local report = check_flawed(flaw, "--rule=" .. rule, "--timeout=" .. (case.timeout or 30))
      local findings = table.concat(command.findings(report, case.result or "fail"), "\n")
      assert.matches(("v17 %s: "):format(rule), findings, 1, true)
      assert.matches(words, findings, 1, true)
    end)
  end
end)

local command = require "tools.command"

describe("tenon check of a FlagCX adaptor", function()
  it("tests every rule on the host adaptor, at all four versions, and finds nothing", function()
    local report, status =
      command.report { "check", os.getenv "SOUND_ADAPTOR", env = { FLAGCX_VMM_ENABLE = 1 } }
    assert.same({}, command.findings(report, "fail", "warning", "skip"))
    assert.same({ 1, 2, 3, 4 }, command.versions(report.tables))
    assert.same({ "pass", 0 }, { report.result, status })
  end)

  -- Each flaw, the rule that it breaks, and some of what the report says.
  local flaws = {
    { "no-bus-id", "required-slots", "getDevicePciBusId" },
    { "one-device-for-all", "device-per-thread", "which another thread had selected" },
    { "selects-any-device", "devices", "which does not exist" },
    { "fills-whole-words", "fills", "byte 65537 of filled memory" },
    { "frees-as-plain-memory", "nic-memory", "gdrMemFree" },
    { "nothing-managed", "memory-kinds", "gave no memory" },
    { "long-bus-id", "bus-ids", "wrote past the end of the bus id" },
    { "refuses-null", "null-handles", "streamQuery(stream NULL)" },
    { "maps-but-cannot-unmap", "optional-pairs", "gdrPtrMunmap" },
    { "copies-whole-words", "copies", "byte 65536" },
    { "copies-at-once", "stream-order", "saw the bytes of step" },
    { "one-worker", "blocking-host-function", "a copy on another stream", hangs = true },
    { "calls-at-once", "blocking-host-function", "launchHostFunc", hangs = true },
    { "records-once", "events-recorded-again", "while recording 2 was pending" },
    { "never-waits", "stream-waits-for-event", "a copy overtook the event" },
    { "seconds", "elapsed-time", "for a pause of 20 ms" },
    { "waits-for-32-bits", "stream-values", "a copy overtook a wait" },
    { "borrows-nothing", "borrowed-stream", "starts with another handle" },
    { "opens-a-copy", "ipc", "the memory that the peer wrote to" },
    { "exports-host-memory", "ipc-refuses-host-memory", "would take host memory" },
  }
  for _, case in ipairs(flaws) do
    local flaw, rule, words = table.unpack(case)
    it("catches the flaw " .. flaw, function()
      local report, status = command.report {
        "check",
        os.getenv "FLAWED_ADAPTOR",
        "--abi=1",
        "--rule=" .. rule,
        "--timeout=" .. (case.hangs and 2 or 30),
        env = { FLAW = flaw, FLAGCX_VMM_ENABLE = flaw == "frees-as-plain-memory" and 1 or 0 },
      }
      local found = table.concat(command.findings(report, "fail"), "\n")
      assert.matches("v1 " .. rule .. ": ", found, 1, true)
      assert.matches(words, found, 1, true)
      assert.same(1, status)
    end)
  end
end)

local command = require "tools.command"

local function check(plugin, flaw, ...)
  local path = ("%s/libvendor-%s.so"):format(os.getenv "VENDOR_PLUGINS", plugin)
  return command.report { "check", path, env = { FLAW = flaw }, ... }
end

-- By plugin: each flaw, the rule that catches it, and part of what that says.
local flaws = {
  env = {
    { "env-init-fails", "init", "so would every NCCL call", "not tested" },
    { "env-finalize-fails", "init", "returned ncclInternalError" },
    { "empty-for-unset", "unset", "a name that nobody has set" },
    { "one-buffer", "values-last", "the value of NCCL_ALGO changed" },
    { "shared-cursor", "threads", "while other threads were asking" },
  },
  collnet = {
    { "no-speed", "properties", "left speed unwritten" },
    { "no-limit", "properties", "maxCollBytes is 0" },
    { "false-dmabuf", "properties", "regMrDmaBuf is empty" },
    { "rejects-new-types", "reduce-support", "returned ncclInvalidArgument" },
    { "supports-anything", "reduce-support", "does not exist yet" },
    { "long-handle", "connect", "wrote past the end of the handle" },
    { "always-sums", "all-reduce", "and operation 2" },
    { "needs-size", "all-reduce", "size NULL" },
    { "gathers-one-rank", "all-gather", "a rank's share" },
    { "first-share-for-all", "reduce-scatter", "element 0 is" },
  },
  ["tuner-v2"] = {
    { "only-all-reduce", "answers", "returned ncclInternalError" },
    { "no-protocol", "answers", "with protocol -1" },
    { "channels-by-size", "answers", "asked for 1024 channels" },
    { "always-nvls", "usable-choice", "chose algorithm 4" },
    { "differs-by-process", "ranks-agree", "answered differently" },
    { "one-communicator", "two-communicators", "returned ncclInternalError" },
  },
  ["tuner-v3"] = {
    { "always-nvls", "usable-choice", "gave a cost to algorithm 4" },
    { "needs-a-choice", "nothing-usable", "returned ncclInternalError" },
    { "assumes-pat", "six-algorithms", "wrote past the end of the cost table" },
    { "negative-veto", "veto", "wins as the lowest cost", "warning" },
  },
  ["tuner-v6"] = {
    { "endless-bandwidth", "constants", "llMaxBws to inf" },
    { "tiny-chunks", "chunk-size", "rounds down to none" },
  },
  profiler = {
    { "no-sends", "events", "startEvent(" },
    { "stop-fails", "events", "returned ncclInternalError", "warning" },
    { "null-context", "context", "skips finalize", "warning" },
    { "needs-a-name", "no-name", "commName NULL" },
    { "trusts-the-mask", "unasked-events", "startEvent(" },
    { "pool-runs-out", "many-events", "startEvent(" },
    { "reuses-handles", "late-children", "two collectives one handle", "warning" },
    { "follows-any-parent", "foreign-parent", "startEvent(" },
    { "follows-any-context", "foreign-context", "startEvent(", "warning" },
    { "needs-a-handle", "null-handle", "eHandle NULL" },
    { "one-communicator", "two-communicators", "startEvent(" },
    { "no-lock", "threads", "startEvent(" },
  },
}

for plugin, cases in pairs(flaws) do
  describe("tenon check, on the " .. plugin .. " plugin,", function()
    it("passes it while it has no flaw", function()
      local report = check(plugin, "")
      assert.same({}, command.findings(report, "fail", "warning", "not tested"))
      assert.equal("pass", report.result)
    end)

    for _, case in ipairs(cases) do
      local flaw, rule, words, result = table.unpack(case)
      it("catches the flaw " .. flaw, function()
        local report = check(plugin, flaw, "--rule=" .. rule)
        local findings = table.concat(command.findings(report, result or "fail"), "\n")
        assert.matches((" %s: "):format(rule), findings, 1, true)
        assert.matches(words, findings, 1, true)
      end)
    end
  end)
end

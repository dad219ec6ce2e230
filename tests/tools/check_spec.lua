local command = require "tools.command"
local shell = require "support.shell"

local flawed = os.getenv "FLAWED_NET"

local function check(flaw, ...)
  return command.report { "check", flawed, env = { FLAW = flaw }, ... }
end

describe("tenon check", function()
  it("finds nothing wrong with a sound plugin", function()
    local report, status = check ""
    assert.same({}, command.findings(report, "fail", "warning"))
    assert.same({ 4, 12 }, command.versions(report.tables))
    assert.same({ "pass", 0 }, { report.result, status })
  end)

  it("passes the TCP plugin at all eleven versions", function()
    local report, status = command.report { "check", os.getenv "TCP_NET", "--family", "nccl_net" }
    assert.same({}, command.findings(report, "fail", "warning"))
    assert.same({ 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }, command.versions(report.tables))
    assert.same({ "pass", 0 }, { report.result, status })
  end)

  -- Each flaw, with how the first failure begins. A flaw that hangs is given only its own rule.
  local flaws = {
    { "crashes-on-unload", "unloads: dlclose(): crashed (Segmentation fault)" },
    { "crashes-in-init", "required-slots: init(commId 1): crashed" },
    {
      "no-finalize",
      "required-slots: init(commId 1): empty, though hosts use them unchecked: finalize",
    },
    { "count-unwritten", "init: devices(): succeeded, but did not write `count`" },
    {
      "properties-overrun",
      "properties-size: getProperties(dev 0): wrote past the end of `props`: 136 bytes",
    },
    {
      "property-unwritten",
      "properties-written: getProperties(dev 0): left unwritten, and NCCL does not clear them "
        .. "first: latency",
    },
    { "property-invalid", "properties-valid: getProperties(dev 0): maxP2pBytes is 0" },
    { "handle-overrun", "handle-size: listen(dev 0): wrote past the end of the handle: 136 bytes" },
    { "handle-of-128", "handle-size: listen(dev 0): wrote past the end of the handle", abi = 4 },
    { "connect-blocks", "connect-returns: connect(dev 0): did not return", hangs = true },
    { "accept-blocks", "accept-returns: accept(): did not return", hangs = true },
    { "accept-fails-when-retried", "accept-retried: accept(): returned ncclInternalError" },
    { "connect-needs-device-handle", "null-device-handle: connect(dev 0, sendDevComm NULL)" },
    { "accept-needs-device-handle", "null-device-handle: accept(recvDevComm NULL)" },
    { "reports-one-more", "sizes: test(): reported size 2 for a send of 1 bytes" },
    { "changes-a-byte", "transfer: test(): byte 4000 of 4097 in the received message" },
    { "reports-room", "larger-receive: test(): reported size 4000 for a message of 1000 bytes" },
    {
      "zero-bytes-never-complete",
      "zero-bytes: test(): still waiting for the receive of message 0, of 0 bytes",
      hangs = true,
    },
    { "reorders", "order: test(): out of order: the buffer posted for message 0 holds message" },
    { "test-needs-sizes", "null-sizes: test(sizes NULL): crashed (Segmentation fault)" },
    {
      "holds-31-receives",
      "requests-in-flight: irecv(n 1): took only 31 requests at once",
      hangs = true,
    },
    {
      "holds-31-sends",
      "requests-in-flight: isend(size 256, tag 3, mhandle NULL, phandle NULL): took only 31 requests at once",
      hangs = true,
    },
    { "test-blocks", "data-path-returns: test(): did not return", hangs = true },
    { "leaves-marker", "optional-completion: irecv(n 1): left the marker in place" },
    { "overruns-receive", "larger-send: test(): wrote past the end of the receive buffer" },
    { "one-process-only", "two-processes: connect(dev 0): returned ncclInvalidArgument" },
    { "starts-only-once", "second-init: init(commId 2): returned ncclSystemError after finalize" },
    { "finalize-stops-all", "two-contexts: listen(dev 0): returned ncclInternalError" },
    { "crashes-on-unload-after-use", "reload: dlclose(): crashed" },
    {
      "not-yet-unwritten",
      "contract: connect(dev 0): the plugin succeeded without writing 'sendComm'",
    },
  }
  for _, case in ipairs(flaws) do
    it("catches the flaw " .. case[1], function()
      local abi = case.abi or 12
      local only = case.hangs and { "--timeout=2", "--rule=" .. case[2]:match "^[^:]+" } or {}
      local report, status = check(case[1], "--abi=" .. abi, table.unpack(only))
      local expected = ("v%d %s"):format(abi, case[2])
      assert.equal(expected, (command.findings(report, "fail")[1] or ""):sub(1, #expected))
      assert.same({ "fail", 1 }, { report.result, status })
    end)
  end

  it("lets a flaw pass at a version that allows it", function()
    assert.equal("pass", check("handle-of-128", "--abi=12", "--rule=handle-size").result)
    assert.equal("pass", check("accept-blocks", "--abi=4").result)
    assert.equal("pass", check("holds-31-sends", "--abi=4", "--rule=requests-in-flight").result)
  end)

  it("lets a plugin leave unwritten what NCCL does not read", function()
    assert.equal("pass", check("writes-the-least", "--abi=12").result)
  end)

  it("only warns of what is only advisable", function()
    for flaw, rule in pairs { ["cuts-short"] = "larger-send", ["leaks-descriptors"] = "descriptors" } do
      local report, status = check(flaw, "--abi=12", "--rule=" .. rule)
      assert.same({ "warning", 0 }, { report.result, status })
    end
  end)

  it("lets a plugin with regIsGlobal cut a send that is too large", function()
    assert.equal("pass", check("cuts-short-as-global", "--abi=12", "--rule=larger-send").result)
  end)

  it("never passes a plugin that it could not use", function()
    for _, flaw in ipairs { "no-devices", "init-fails" } do
      local report, status = check(flaw)
      assert.same({ "not tested", 1 }, { report.result, status })
      assert.same({}, command.findings(report, "fail"))
    end
    assert.equal("not tested", check("", "--device=1").result)
  end)

  it("prints the rule, the call and what the plugin logged", function()
    local result =
      command.tenon { "check", flawed, "--rule=second-init", env = { FLAW = "starts-only-once" } }
    assert.matches("fail +second%-init: init%(commId 2%): returned ncclSystemError", result.out)
    assert.matches("flawed_net.c:1: no network today", result.out, 1, true)
  end)

  it("uses colour and shows progress only on a terminal", function()
    local line = { os.getenv "TENON", "check", flawed, "--rule=init" }
    assert.is_nil(shell.check(line):find "[\27\r]")
    for i, word in ipairs(line) do
      line[i] = shell.quote(word)
    end
    local function on_terminal(no_colour)
      local env = { TERM = "xterm", NO_COLOR = no_colour }
      return shell.check { "script", "-qec", table.concat(line, " "), "/dev/null", env = env }
    end
    assert.matches("\27[Knccl_net v4: init", on_terminal "", 1, true)
    assert.matches("\27[32mpass", on_terminal "", 1, true)
    assert.is_nil(on_terminal("1"):find("\27[32m", 1, true))
  end)

  it("has the rules that its manual lists, word for word", function()
    local listed, manual, family = {}, {}, nil
    for _, rule in ipairs((command.report { "check", "--list" })) do
      local versions = rule["until"] and rule["until"] == rule.since and "v" .. rule.since
        or rule["until"] and ("v%d to v%d"):format(rule.since, rule["until"])
        or rule.since and "from v" .. rule.since
        or "all"
      local text = rule.summary .. (rule.advisory and " Only a warning." or "")
      listed[rule.family .. " " .. rule.rule] = versions .. " | " .. text
    end
    for line in io.lines(os.getenv "TENON_SOURCE" .. "/docs/rules.md") do
      family = line == "## Every family" and "all" or line:match "^## (.*)" or family
      local rule, rest = line:match "^| `(%l[%l%d-]*)` | (.* | .*) |$"
      if rule and family then
        manual[family .. " " .. rule] = rest
      end
    end
    assert.truthy(listed["nccl_net transfer"])
    assert.same(listed, manual)
  end)
end)

describe("the three commands", function()
  it("show an example in their help", function()
    for _, name in ipairs { "inspect", "check", "wrap" } do
      assert.matches("Example:\n  tenon " .. name, command.tenon({ name, "--help" }).out)
    end
  end)

  it("exit with 2 on wrong usage", function()
    for _, line in ipairs {
      { "inspect" },
      { "inspect", flawed, flawed },
      { "inspect", "no-such-library.so" },
      { "check" },
      { "check", "/no/such/library.so" },
      { "check", flawed, "--abi=7" },
      { "check", flawed, "--abi=x" },
      { "inspect", flawed, "--abi=99" },
      { "check", flawed, "--rule=no-such-rule" },
      { "check", flawed, "--family=no_such_family" },
      { "check", flawed, "--timeout=0" },
      { "check", flawed, "--timeout=nan" },
      { "wrap", flawed },
      { "wrap", flawed, "-o", "/no/such/folder/out.so" },
    } do
      local result = command.tenon(line)
      assert.same({ 2, "" }, { result.status, result.out }, table.concat(line, " "))
      assert.matches("%w", result.err)
    end
  end)
end)

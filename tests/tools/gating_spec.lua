-- What a vendor's CI relies on: faults of whole jobs, one fault hiding no other, waivers and JUnit.
local command = require "tools.command"
local shell = require "support.shell"

local job, flawed = os.getenv "FLAWED_JOB", os.getenv "FLAWED_NET"

local function check(plugin, flaw, ...)
  local report, status = command.report { env = { FLAW = flaw }, "check", plugin, ... }
  local results = {}
  for _, rule in ipairs(report.tables[1].rules) do
    results[rule.rule] = rule.result
  end
  return report, status, results
end

local function names(report, result)
  local found = command.findings(report, result)
  for i, line in ipairs(found) do
    found[i] = line:match "^v%d+ ([^:]+)"
  end
  return found
end

describe("tenon check", function()
  -- Each flaw, the rule that catches it, and part of what that says.
  for _, case in ipairs {
    { "bad-log-format", "init", "init(commId 1)" },
    { "finalize-needs-init", "failed-init", "finalize(ctx NULL): crashed" },
    { "strict-settings", "settings", "returned ncclInvalidArgument with values" },
    { "name-on-stack", "properties-valid", "name points into the stack" },
    { "handle-on-stack", "transfer", "points into the stack" },
    { "twin-ports", "device-identity", "devices 0 and 1", result = "warning" },
    { "unsorted-devices", "device-order", "0000:3b:00.0, after", result = "warning" },
    { "listener-stays", "close-listener", "returned ncclInternalError" },
    { "aligns-sends", "offsets", "in the received message" },
    { "one-size-per-group", "grouped-receive", "returned ncclInvalidUsage" },
    { "early-tag-is-fatal", "early-tag", "returned ncclInvalidUsage" },
    { "one-request-per-address", "same-address", "one request for two" },
    { "does-not-cut", "cut-send", "returned ncclInvalidUsage", abi = 8 },
    { "close-loses-sends", "sender-closes", "returned ncclRemoteError" },
    { "closes-only-idle", "abort", "closeSend(): returned" },
    { "flush-needs-sender", "flush-after-close", "returned ncclRemoteError" },
    { "gives-up-when-refused", "refused", "returned ncclRemoteError", result = "warning" },
    { "waits-for-stranger", "stranger", "accept(): did not return", result = "warning" },
    { "calls-only-once", "slow-caller", "returned ncclRemoteError", result = "warning" },
    { "connects-at-once", "full-backlog", "the listener never got", result = "warning" },
    { "impatient", "outage", "an outage of 60 s" },
    { "never-retries", "no-route", "connect(dev 0): returned", result = "warning" },
    { "takes-any-interface", "link-local", "has only a link-local", result = "warning" },
    { "ignores-the-device", "chosen-device", "(dev 1): the connection leaves", result = "warning" },
    { "", "gpu-memory", "takes no GPU memory", result = "warning", gin = 11 },
    { "gin-counts-finalize", "extra-finalize", "crashed", gin = 11 },
    { "gin-stops-net", "extra-finalize", "after GIN's finalize", gin = 11 },
    { "knows-only-its-context", "foreign-context", "returned ncclInvalidArgument", gin = 13 },
    { "stops-at-a-death", "survivors", "returned ncclRemoteError", gin = 13 },
  } do
    local flaw, rule, words = table.unpack(case)
    it(("has %s catch the flaw '%s'"):format(rule, flaw), function()
      local family = "--family=" .. (case.gin and "nccl_gin" or "nccl_net")
      local abi = "--abi=" .. (case.gin or case.abi or 11)
      local report = check(job, flaw, family, abi, "--rule=" .. rule)
      local untested = command.findings(report, "not tested")[1] or ""
      if untested:find "namespace" or untested:find "iproute2" or untested:find "no filter" then
        pending(untested)
      end
      assert.matches(words, command.findings(report, case.result or "fail")[1] or "", 1, true)
    end)
  end

  it("has gid-index catch the loss of an InfiniBand port, but not of a RoCE port", function()
    local card = shell.scratch()
    finally(function()
      shell.remove(card)
    end)
    local port = card .. "/infiniband/lo/ports/1"
    shell.check { "mkdir", "-p", port }
    local function result(flaw, link_layer)
      shell.write(port .. "/link_layer", link_layer .. "\n")
      local env = { FLAW = flaw, PCI_PATH = card }
      local only = { "--family=nccl_net", "--abi=11", "--rule=gid-index" }
      return command.report({ env = env, "check", job, table.unpack(only) }).result
    end
    assert.equal("pass", result("", "InfiniBand"))
    assert.equal("fail", result("needs-the-gid", "InfiniBand"))
    assert.equal("not tested", result("needs-the-gid", "Ethernet"))
  end)

  it("checks the data of a plugin that blocks in accept and reports no sizes", function()
    local rules = { "--family=nccl_net", "--abi=11", "--timeout=2" }
    for rule in ("accept-returns accept-retried connect transfer sizes zero-bytes"):gmatch "%S+" do
      rules[#rules + 1] = "--rule=" .. rule
    end
    local report = check(job, "two-flaws", table.unpack(rules))
    assert.same({ "accept-returns", "sizes" }, names(report, "fail"))
    assert.same({ "accept-retried" }, names(report, "not tested"))
    assert.same({ "connect", "transfer", "zero-bytes" }, names(report, "pass"))
  end)

  for flaw, rule in pairs {
    ["handle-overrun"] = "handle-size",
    ["properties-overrun"] = "properties-size",
    ["no-finalize"] = "required-slots",
    ["reports-one-more"] = "sizes",
  } do
    it("lets the flaw " .. flaw .. " fail one rule, and goes on", function()
      local report, _, results = check(flawed, flaw, "--abi=12", "--skip=contract")
      assert.same({ rule }, names(report, "fail"))
      assert.same({ "pass", "pass" }, { results.order, results.threads })
    end)
  end

  it("runs every rule that is named", function()
    local _, _, results = check(flawed, "", "--abi=12", "--rule=init", "--rule=order")
    assert.same({ init = "pass", order = "pass" }, results)
  end)

  it("waives rules, and says so", function()
    local waivers = { "--abi=12", "--skip=handle-size", "--skip=threads" }
    local report, status = check(flawed, "handle-overrun", table.unpack(waivers))
    assert.same({ { "handle-size", "threads" }, 0 }, { names(report, "waived"), status })
    local text = command.tenon({ "check", flawed, table.unpack(waivers) }).out
    assert.matches("waived +handle%-size", text)
    assert.matches("pass %(tables: 1 passed%), with 2 rules waived", text)
  end)

  it("still closes connections when a connect that holds is waived", function()
    local rules = { "--abi=12", "--rule=connect", "--rule=descriptors", "--skip=connect" }
    local _, _, results = check(flawed, "", table.unpack(rules))
    assert.same({ connect = "waived", descriptors = "pass" }, results)
  end)

  it("passes no table that a waived failure keeps from being tested", function()
    local report, status = check(flawed, "count-unwritten", "--abi=12", "--skip=init")
    assert.same({ "not tested", 1 }, { report.result, status })
  end)

  it("writes JUnit XML in which odd text stays text", function()
    local scratch = shell.scratch()
    finally(function()
      shell.remove(scratch)
    end)
    local plugin, file = scratch .. '/a<&">.so', scratch .. "/out.xml"
    local function query(path)
      return (shell.check({ "xmllint", "--xpath", path, file }):gsub("\n$", ""))
    end
    shell.write(plugin, shell.read(flawed))
    local rules = { "--rule=init", "--rule=order", "--rule=second-init", "--skip=order" }
    check(plugin, "starts-only-once", "--junit", file, "--abi=12", table.unpack(rules))
    assert.equal(plugin, query "string(/testsuites/@name)")
    assert.equal("311", query "concat(//@tests, //@failures, //@skipped)")
    assert.matches("after finalize", query "string(//*[@name='second-init']/failure/@message)")
    assert.matches("^waived", query "string(//*[@name='order']/skipped/@message)")

    shell.write(plugin, "no library")
    command.tenon { "check", plugin, "--junit", file }
    assert.matches("not in ELF format", query "string(//error/@message)")
    assert.equal(2, command.tenon({ "check", flawed, "--junit", scratch .. "/no/out.xml" }).status)
    assert.equal(2, command.tenon({ "check", flawed, "--skip=no-such-rule" }).status)
  end)
end)

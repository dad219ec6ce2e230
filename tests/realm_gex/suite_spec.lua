-- Each fault of broken.c has to fail `tenon check`, in the step that is about it.
local json = require "dkjson"
local shell = require "support.shell"

local build = os.getenv "TENON_BUILD"
local launch = os.getenv "TENON_SOURCE" .. "/tests/realm_gex/launch"

-- The first rank to fail ends the job, so rank 0 reports from out of the launcher's reach.
local function run_as_job(ranks, command)
  local report = os.tmpname()
  local rank =
    '[ "$PMIX_RANK" = 0 ] || exec "$@"; exec setsid -fw flock "$0" "$@" >"$0" 2>/dev/null'
  local result = shell.run {
    env = command.env,
    launch,
    ranks,
    "sh",
    "-c",
    rank,
    report,
    table.unpack(command),
  }
  result.out = shell.check { "flock", report, "cat", report }
  os.remove(report)
  return result
end

-- Gives the result of every rule by name.
local function check(fault, ranks, timeout)
  local command = {
    os.getenv "TENON",
    "check",
    "--json",
    "--timeout=" .. (timeout or 60),
    build .. "/tests/realm_gex/librealm-gex-broken.so",
    env = {
      FAULT = fault,
      SOUND_LIBRARY = build .. "/backends/realm_gex/librealm-gex-tenon-tcp.so",
    },
  }
  local result = ranks and run_as_job(ranks, command) or shell.run(command)
  local report = assert(json.decode(result.out), result.err)
  local rules = {}
  for _, rule in ipairs(report.tables[1].rules) do
    rules[rule.rule] = rule
  end
  return rules, result.status
end

describe("the suite for Realm", function()
  it("passes the plugin while it has no fault", function()
    local rules, status = check "none"
    assert.equal("pass", rules.shutdown.result)
    assert.equal(0, status)
  end)

  it("warns of a wrapper with one endpoint, and goes on", function()
    local rules, status = check "has-one-endpoint"
    assert.matches("puts and gets are not tested", rules.segments.message)
    assert.equal("pass", rules.shutdown.result)
    assert.equal(0, status)
  end)

  for _, case in ipairs {
    { "accepts-a-small-table", "entry-point", "too small was accepted" },
    { "clears-the-tail", "entry-point", "tail of a larger table" },
    { "gathers-everywhere", "gather", "no root", ranks = 2 },
    { "loses-a-message", "short", "sent 30 messages, received 28", timeout = 1.5 },
    { "sends-twice", "short", "delivered twice" },
    { "shortens-headers", "short", "header of 8 bytes arrived with 4" },
    { "reply-loses-a-bit", "short", "which no callback gave" },
    { "no-barrier", "barrier", "before all had entered", ranks = 2 },
    { "leaves-lc-opt", "medium", "local event is EVENT_NO_OP" },
    { "declines-but-sends", "medium", "delivered twice" },
    { "long-without-payload", "long", "in the payload" },
    { "splits-replies", "batch", "reply of 2 words arrived with 1" },
    { "short-put", "put", "byte 999 of 1000 in the payload" },
    { "long-get", "get", "wrote outside" },
  } do
    local fault, step, message = table.unpack(case)
    it("catches " .. fault, function()
      local rules, status = check(fault, case.ranks, case.timeout)
      assert.equal("fail", rules[step].result)
      assert.matches(message, rules[step].message, nil, true)
      assert.not_equal(0, status)
    end)
  end
end)

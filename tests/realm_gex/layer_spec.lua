-- Tracing, validation and `tenon trace pending` on the library, callbacks included.
local json = require "dkjson"
local shell = require "support.shell"

local tenon = os.getenv "TENON"
local launch = os.getenv "TENON_SOURCE" .. "/tests/realm_gex/launch"
local scenarios = os.getenv "TENON_BUILD" .. "/tests/realm_gex/scenarios"
local traced = os.getenv "TENON_BUILD" .. "/tests/realm_gex/librealm-gex-mock.so"

describe("the layer on Realm's table", function()
  local folder

  before_each(function()
    folder = shell.scratch()
  end)

  after_each(function()
    shell.remove(folder)
  end)

  local function view(name)
    return json.decode(shell.run({ tenon, "trace", name, "--json", folder }).out)
  end

  it("records every callback of a valid job, and leaves nothing pending", function()
    local env = { TENON_TRACE = folder, TENON_VALIDATE = "abort" }
    shell.check { launch, 2, "--bind-to", "none", tenon, "check", "--timeout=60", traced, env = env }

    local summary = view "summary"
    local calls = {}
    for _, slot in ipairs(summary.slots) do
      calls[slot.slot] = slot.calls
      assert.equal(0, slot.errors, slot.slot)
    end
    assert.equal(0, summary.violations)
    for callback, sender in pairs {
      handle_short = "send_request_short",
      handle_batch = "commit_request_batch",
      handle_reverse_get = "send_request_rget",
    } do
      assert.is_true(calls[callback] > 0)
      assert.equal(calls[sender], calls[callback])
    end
    assert.equal(calls.send_request_long + calls.send_request_put_header, calls.handle_long)
    assert.is_true(calls.handle_medium > 0 and calls.handle_completion_reply > 0)
    assert.same({}, view("pending").culprits)
  end)

  it("reports a descriptor that is used after its commit", function()
    local result =
      shell.run { scenarios, traced, "commits_twice", env = { TENON_VALIDATE = "abort" } }
    assert.matches("commit_request_medium", result.err)
    assert.equal(134, result.status)
  end)

  it("shows the event and the callback that a rank died in", function()
    local result =
      shell.run { scenarios, traced, "dies_in_a_callback", env = { TENON_TRACE = folder } }
    assert.equal(137, result.status)
    local slots = {}
    for _, pending in ipairs(view("pending").processes[1].pending) do
      slots[#slots + 1] = pending.slot
    end
    table.sort(slots)
    assert.same({ "gex_am_poll", "gex_rma_iget", "handle_short" }, slots)
  end)
end)

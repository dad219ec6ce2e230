-- What the conformance suite may not do to a job: wrong calls, deaths and missing launchers.
local shell = require "support.shell"

local build = os.getenv "TENON_BUILD"
local launch = os.getenv "TENON_SOURCE" .. "/tests/realm_gex/launch"
local scenarios = build .. "/tests/realm_gex/scenarios"
local tcp = build .. "/backends/realm_gex/librealm-gex-tenon-tcp.so"
local mock = build .. "/tests/realm_gex/librealm-gex-mock.so"

local function alone(name, env, library)
  return shell.run { "timeout", "60", scenarios, library or tcp, name, env = env }
end

local function together(ranks, name, library)
  return shell.run { launch, ranks, "--bind-to", "none", scenarios, library or tcp, name }
end

local function ends_well(result)
  assert.equal(0, result.status, result.err)
  return result.out
end

local function ends_with(message, result)
  assert.matches(message, result.err)
  assert.not_equal(0, result.status)
end

describe("a job", function()
  it("has one rank without a launcher", function()
    assert.equal("rank 0 of 1, 1 here\n", ends_well(alone "describe"))
  end)

  it("has the ranks that mpirun starts", function()
    local out = ends_well(together(3, "describe"))
    for rank = 0, 2 do
      assert.matches(("rank %d of 3, 3 here"):format(rank), out)
    end
  end)

  it("does not run alone under a launcher that has no PMIx", function()
    local result = alone("describe", { SLURM_STEP_NUM_TASKS = "4" })
    assert.equal("gex_client_init failed\n", result.out)
    assert.matches("SLURM_STEP_NUM_TASKS is 4, but the launcher offers no PMIx", result.err)
  end)

  it("does not start without a network device", function()
    local result = alone("describe", { NCCL_SOCKET_IFNAME = "=nothing" })
    assert.equal("gex_client_init failed\n", result.out)
    assert.matches("finds no network device", result.err)
  end)

  it("connects a rank to O(log n) others for all collectives", function()
    -- 1, 2, 4 and 8 away in both directions, where a pair may still hold two connections.
    local connections = tonumber(ends_well(together(16, "connections")))
    assert.is_true(connections >= 7 and connections <= 11, tostring(connections))
  end)

  it("keeps one connection between ranks that call each other at once", function()
    ends_well(together(5, "crossed_calls"))
  end)

  for _, name in ipairs {
    "declines",
    "sends_from_a_callback",
    "transfers_outside_segments",
    "runs_out_of_endpoints",
  } do
    it("goes on after it " .. name:gsub("_", " "), function()
      ends_well(alone(name))
    end)
  end
end)

describe("a wrong call ends the job:", function()
  for _, case in ipairs {
    { "put_past_the_end", "8 bytes at 0x%x+ff9 are outside the segment of rank 0, endpoint 0" },
    { "get_before_the_start", "8 bytes at 0x%x+fff are outside the segment" },
    { "get_that_wraps", "18446744073709551615 bytes at 0x%x+ are outside the segment" },
    { "long_past_the_end", "8 bytes at 0x%x+ are outside the segment" },
    { "header_past_the_end", "rank 0 has named 8 bytes at 0x%x+, which are outside the segments" },
    { "unknown_endpoint", "rank 0 has published no endpoint 1" },
    { "unknown_rank", "there is no rank 1 in a job of 1" },
    { "oversized_medium", "medium payload is 65537, and the limit is 65536" },
    { "oversized_header", "header is 256, and the limit is 192" },
  } do
    it(case[1], function()
      ends_with(case[2], alone(case[1]))
    end)
  end

  it("different_collectives", function()
    ends_with(
      "rank %d has reached an? [%a-]+, but this rank an? ",
      together(2, "different_collectives")
    )
  end)
end)

describe("a rank that goes", function()
  it("ends the job if it is killed, even unseen by the launcher", function()
    local outlive = '"$@" || [ "$PMIX_RANK" != 1 ] || exec sleep 400'
    local result = shell.run { launch, 3, "sh", "-c", outlive, "sh", scenarios, tcp, "killed" }
    ends_with("ends the job: rank 1 has died or cannot be reached", result)
  end)

  it("ends the job if the others wait in a collective", function()
    ends_with("has reached .*its exit", together(3, "exits_before_a_barrier"))
  end)

  it("ends the job if the others go on polling", function()
    ends_with("rank 1 exited over 1 s ago", together(2, "exits_while_awaited", mock))
  end)

  it("waits for others that are busy", function()
    ends_well(together(2, "exits_early", mock))
  end)

  it("is not mistaken for a child that it forked", function()
    ends_well(together(2, "child_exits"))
  end)
end)

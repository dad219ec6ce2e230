local json = require "dkjson"
local shell = require "support.shell"

local tenon = os.getenv "TENON"
local plugin = os.getenv "TCP_PLUGIN"
local one_sided = os.getenv "TCP_RMA_PLUGIN"
local traced = os.getenv "TRACED_TCP_PLUGIN"

local function command(...)
  return { tenon, "bench", ... }
end

local function report(words, rounds)
  table.move({ "--json", "--timeout=60", "--rounds", rounds or 3 }, 1, 4, #words + 1, words)
  local sections = {}
  local decoded = assert(json.decode(shell.check(words)))
  assert.equal(1, decoded.format)
  for _, section in ipairs(decoded.results) do
    sections[section.test] = section
  end
  return sections
end

local function sizes(section)
  local list = {}
  for i, row in ipairs(section.rows) do
    list[i] = row.bytes
  end
  return list
end

local function fails(status, words, run)
  local result = shell.run(run)
  assert.matches(words, result.err, 1, true)
  assert.equal(status, result.status)
  return result
end

local function mpirun(ranks, ...)
  -- stylua: ignore
  return {
    "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
    "--mca", "oob_tcp_if_include", "lo", "-H", "localhost", "-n", ranks, tenon, "bench", ...
  }
end

describe("tenon bench", function()
  it("measures messages, puts and signals", function()
    local sections = report(command(plugin, "--sizes", "0,1K-4k,100"))
    for test, section in pairs(report(command(one_sided, "--sizes", "0,1K-4k,100"))) do
      sections[test] = section
    end
    for _, test in ipairs { "round_trip", "stream", "put" } do
      assert.same({ 0, 1024, 2048, 4096, 100 }, sizes(sections[test]))
    end
    assert.same({ path = plugin, name = "tenon-tcp", abi = 12 }, sections.stream.plugin)
    assert.equal(17, sections.put.plugin.abi)

    local trip = sections.round_trip.rows[2].plugin
    assert.is_true(0 < trip.p50_us and trip.p50_us <= trip.p99_us)
    local stream = sections.stream.rows[2].plugin
    assert.near(1024, stream.bytes_per_second / stream.per_second, 0.1)
    assert.is_true(sections.signal.rows[1].plugin.per_second > 0)
    assert.is_nil(sections.stream.rows[1].ratio)
  end)

  it("uses the version that it is told to", function()
    for _, abi in ipairs { 2, 4, 9 } do
      local sections = report(command(plugin, "--abi", abi, "--sizes", "8"))
      assert.equal(abi, sections.stream.plugin.abi)
      assert.is_nil(sections.put)
    end
  end)

  it("gives the ratio to another plugin, the right way up", function()
    local slow = os.getenv "SLOW_PLUGIN"
    local sections = report(command(slow, "--against", plugin, "--sizes", "8"), 1)
    local trip, stream = sections.round_trip.rows[1], sections.stream.rows[1]
    assert.same(
      { "slow", "tenon-tcp" },
      { sections.stream.plugin.name, sections.stream.against.name }
    )
    assert.is_true(trip.plugin.p50_us >= 40000 and stream.plugin.per_second <= 50)
    assert.near(1, trip.plugin.p50_us / trip.against.p50_us / trip.ratio.median, 1e-4)
    assert.near(1, stream.plugin.per_second / stream.against.per_second / stream.ratio.median, 1e-4)
  end)

  it("measures NVIDIA's transports, of which the oldest block", function()
    local found = 0
    for abi, path in os.getenv("NVIDIA_PLUGINS"):gmatch "(%d+)=([^\t]+)" do
      local sections = report(command(plugin, "--against", path, "--sizes", "8,1M"))
      assert.same({ path = path, name = "Socket", abi = tonumber(abi) }, sections.stream.against)
      local ratio = sections.stream.rows[2].ratio
      assert.is_true(0 < ratio.q1 and ratio.q1 <= ratio.median and ratio.median <= ratio.q3)
      found = found + 1
    end
    if found == 0 then
      pending "NCCL is not installed: see tests/nvidia/install"
    end
  end)

  it("prints a table for each test", function()
    local out =
      shell.check(command(plugin, "--only=net", "--sizes=8", "--against", plugin, "--rounds=1"))
    assert.matches("^# Round trip: tenon%-tcp v12 against tenon%-tcp v12\n# +bytes +p50 us", out)
    assert.matches(
      "\n\n\n# Messages, 8 in flight[^\n]*\n[^\n]*\n +8" .. (" +[%d.]+"):rep(7) .. "\n$",
      out
    )
  end)

  it("takes its ranks from a launcher", function()
    local sections = report(mpirun(2, plugin, "--sizes", "64K"))
    assert.same({ 65536 }, sizes(sections.stream))
    assert.same({ 65536 }, sizes(report(mpirun(2, one_sided, "--sizes", "64K")).put))
    fails(2, "it takes 2 ranks, and the launcher started 3", mpirun(3, plugin))
  end)

  it("names the call that failed", function()
    local run = command(traced, "--sizes", "8")
    run.env = { TENON_FAULT = "irecv=ncclSystemError@3" }
    fails(1, "tenon-tcp: irecv gave ncclSystemError", run)
    fails(1, "tenon-tcp has no device 5: it reports 1", command(plugin, "--device", "5"))
  end)

  it("reports a failure as JSON too", function()
    for path, words in pairs { DAMAGING_PLUGIN = "arrived damaged", CRASHING_PLUGIN = "Aborted" } do
      local out = fails(1, words, command(os.getenv(path), "--sizes", "8", "--json")).out
      local problem = assert(json.decode(out)).error
      assert.equal("failed", problem.cause)
      assert.matches(words, problem.message)
    end
  end)

  it("gives up on a plugin that hangs", function()
    local run = command(traced, "--sizes", "8", "--timeout", "3")
    run.env = { TENON_FAULT = "isend=hang" }
    fails(1, "still waiting for", run)
  end)

  it("times no plugin that damages data, and outlives one that crashes", function()
    fails(1, "8 bytes arrived damaged", command(os.getenv "DAMAGING_PLUGIN", "--sizes", "8"))
    fails(1, "Aborted", command(os.getenv "CRASHING_PLUGIN", "--sizes", "8"))
  end)

  it("says what it looked for in a library that is no plugin", function()
    fails(2, "no-such.so", command "./no-such.so")
    local other = os.getenv "OTHER_FAMILY_PLUGIN"
    fails(1, "ncclNetPlugin_v", command(other))
    assert.equal("", fails(1, "ncclNetPlugin_v", command(plugin, "--against", other)).out)
  end)

  it("refuses wrong usage", function()
    fails(2, "name a plugin", command())
    fails(2, "one plugin", command(plugin, plugin))
    fails(2, "from 1 to 1000", command(plugin, "--rounds", "0"))
    fails(2, "has no v99 to measure", command(plugin, "--abi", "99"))
    fails(2, "has no v14 to measure", command(plugin, "--abi", "14", "--only", "net"))
    fails(2, "net or rma", command(plugin, "--only", "gin"))
    local too_many = ("0-1G,"):rep(9) .. "1"
    for _, list in ipairs { "", "8,", "-8", "8-4", "8x", "2G", "99999999999999999999", too_many } do
      fails(2, "--sizes takes", command(plugin, "--sizes=" .. list))
    end
  end)
end)

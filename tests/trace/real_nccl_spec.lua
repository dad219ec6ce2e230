-- The profiler plugin under NCCL 2.32.3, which finds it by the name that the manual gives.
local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

-- Starts three ranks, and gives up their output. They stay until the test ends.
local function launch(net, ...)
  local folder = os.getenv("PROFILER"):match("(.*)/")
  local script = { ... }
  script.NCCL_PROFILER_PLUGIN = "tenon"
  script.LD_LIBRARY_PATH = folder .. ":" .. (os.getenv("LD_LIBRARY_PATH") or "")
  local start = 'echo ready $$; exec "$0" --timeout=240 --ranks=3 "$@" >/dev/null 2>&1'
  rig.launch(script, { "sh", "-c", start, os.getenv("NCCL_RIG"), table.unpack(net) })
end

local function any_communicator(report)
  return (report:gsub("[%d.]+ %a?s ago", "AGE ago"):gsub("0x%x+", "ID"))
end

local function await(first_line)
  return rig.eventually(function()
    local report = any_communicator(rig.tenon("pending").out)
    return report:sub(1, #first_line) == first_line and report
  end, 200)
end

it("a rank that skipped a collective gets the report that the manual shows", function()
  local page = shell.read(os.getenv("TENON_SOURCE") .. "/docs/debugging-a-hang.md")
  local function any_process(report)
    return (report:gsub(" %(%S+:%d+%)", ""))
  end
  local shown = any_process(any_communicator(page:match("```text\n(.-)```")))
  launch({}, "all-reduce 1000 type=float32 times=42", "0,2: all-reduce 1000 type=float32")
  assert.equal(shown, any_process(await(shown:match("^[^\n]*\n"))))
end)

it("ranks that disagree are named, in one report with the net plugin's waits", function()
  launch(
    { "--net=" .. os.getenv("TRACED_TCP_NET") },
    "all-reduce 8",
    "0,1: all-reduce 1000",
    "2: broadcast 1000",
    "all-reduce 8"
  )
  local report = await(
    "Likely culprit: rank 2 disagrees on the operation of a collective of communicator ID: it started"
      .. " Broadcast 0 (4,000 int8) where the other 2 ranks started AllReduce 1 (1,000 int32) AGE ago."
  )
  assert.matches("\nrank %d [^\n]*\n  communicator ID[^\n]*\n", report)
  rig.eventually(function()
    return rig.text("pending"):find("waits for [%d,]+ bytes from rank %d")
  end)
end)

it("a first send with no receive is found while NCCL connects for it", function()
  launch({}, "all-reduce 8", "1: send 8 peer=2")
  await(
    "Likely culprit: rank 1 called Send (8 int32) on communicator ID AGE ago, and is still connecting"
  )
end)

it("a healthy job ends with nothing pending", function()
  launch(
    {},
    "split half colors=2",
    "all-reduce 8 times=9",
    "all-to-all 8",
    "all-gather 8 comm=half"
  )
  await("Nothing is pending.\nNo process is running")
  local counts = {}
  for _, comm in ipairs(rig.json("summary").communicators) do
    counts[comm.ranks] = comm.collectives
  end
  assert.same({ 0, 1, 9 }, counts)
end)

-- The profiler plugin, under simulated ranks.
local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

local function assert_says(text, phrase)
  assert.matches(phrase, text, 1, true)
end

-- Communicator w is 0x5360 and x is 0x5370. Each has had two all-reduces before these steps.
local function launch(ranks, steps, version)
  local script =
    { "open w", "open x", "AllReduce w 1000", "AllReduce x 1000", "again 2 1", "0: ready" }
  return rig.launch_job(ranks, table.move(steps, 1, #steps, #script + 1, script), version)
end

describe("of 512 ranks, pending names", function()
  it("one that skipped a collective, live and then killed", function()
    local job = launch(512, { "!5: AllReduce w 1000" })
    local verdict = "Likely culprit: rank 5 has not started AllReduce 2 of communicator 0x5360"
      .. " (1,000 float32), which the other 511 ranks started AGE ago.\n"
    assert_says(rig.await_report(verdict), "511 processes are alike: ranks 0-4, 6-511.")
    shell.check { "sleep", "0.3" }
    job.kill()
    rig.await_report(verdict .. "No process is running")
  end)

  it("one that disagrees", function()
    launch(512, { "!77: Broadcast w 8 3", "77: Broadcast w 8 4" })
    rig.await_report(
      "Likely culprit: rank 77 disagrees on the root of a collective of communicator 0x5360: it"
        .. " started Broadcast 0 (8 float32, root 4) where the other 511 ranks started Broadcast 0"
        .. " (8 float32, root 3) AGE ago.\n"
    )
  end)

  it("one that uses two communicators in the opposite order", function()
    launch(512, { "9: AllReduce x 8", "AllReduce w 8", "!9: AllReduce x 8" })
    rig.await_report(
      "Likely culprit: rank 9 has not started AllReduce 2 of communicator 0x5360 (8 float32), which"
        .. " the other 511 ranks started AGE ago. It waits in AllReduce 2 of communicator 0x5370"
        .. " instead: it skipped one, or uses the two in the opposite order.\n"
    )
  end)

  it("one that has no receive for a send", function()
    launch(512, { "3: Send w 64 400", "400: Recv w 64 3", "3: Send w 32 400", "AllReduce w 8" })
    rig.await_report(
      "Likely culprit: rank 400 has not started the receive for Send 2 of communicator 0x5360"
        .. " (32 float32), which rank 3 started AGE ago."
    )
  end)
end)

describe("pending finds", function()
  for _, case in ipairs {
    { "rank 2 disagrees on the operation", "!2: AllReduce w 8", "2: AllGather w 8" },
    { "rank 2 disagrees on the count", "!2: AllReduce w 8", "2: AllReduce w 9" },
    { "rank 2 disagrees on the type", "!2: AllReduce w 8", "2: AllReduce w 8 0 int32" },
    {
      "rank 2 disagreed with others on a collective of communicator 0x5360 before AllReduce",
      "run_ahead",
      "!2: AllReduce w 8",
      "2: AllReduce w 9",
      "AllReduce w 8",
      "again 1 1100",
    },
    {
      "rank 2 started Reduce 0 of communicator 0x5360 (8 float32) AGE ago, and none",
      "2: Reduce w 8",
    },
    { "rank 2 has not started the send for Recv 1", "0: Recv w 8 2" },
    { "rank 2 has not started Reduce 0", "!2: Reduce w 8 0 connecting" },
    { "rank 2 called Send (8 float32) on communicator 0x5360", "2: Send w 8 1 connecting" },
    { "rank 2 has not run for", "2: stop" },
    {
      "rank 2 uses two communicators in the opposite order to 5 other ranks: it started Reduce 0 of"
        .. " communicator 0x5370 before AllGather 0 of communicator 0x5360.",
      "run_ahead",
      "2: Reduce x 8",
      "AllGather w 8",
      "!2: Reduce x 8",
    },
    {
      "rank 5 (rank 2 of the communicator) has not started Reduce 0 of communicator 0x5271",
      "open h 2",
      "5: idle",
      "Reduce h 8",
      "AllReduce w 8",
    },
    {
      "rank 2 has not started Reduce 0 of communicator 0x5360", -- which has long left the ring
      "run_ahead",
      "!2: Reduce w 8",
      "AllReduce x 8",
      "again 1 3000",
    },
  } do
    it("that " .. case[1], function()
      launch(6, { table.unpack(case, 2) })
      rig.await_report("Likely culprit: " .. case[1])
    end)
  end

  for version = 1, 8 do
    it("the same under NCCL's profiler v" .. version, function()
      launch(
        3,
        { "0: Send w 8 1", "1: Recv w 8 0", "!1: AllGather w 7 0 int32", "1: exit" },
        version
      )
      rig.await_report(
        "Likely culprit: rank 1 has not started AllGather 0 of communicator 0x5360 (7 int32), which"
          .. " the other 2 ranks started AGE ago.\n"
      )
    end)
  end

  it("a rank that holds up a collective from inside the net plugin, in one report", function()
    local script = { "connect", "open w", "0: ready", "AllReduce w 8", "pass", "again 2" }
    script.TENON_FAULT = "isend=hang@3/rank=2"
    rig.launch_job(4, script)
    local report = rig.await_report("Likely culprit: rank 2 ")
    assert_says(report, "rank 2 entered isend")
    assert_says(report, "as rank 2: last started AllReduce 2 (8 float32)")
  end)
end)

describe("once the launcher has killed the job", function()
  local function report_on(steps)
    launch(4, steps)
    return rig.await_end()
  end

  it("the rank that died first is named, though the others followed within a second", function()
    local report = report_on { "2: kill", "run_ahead", "AllReduce w 8", "sleep 700", "kill" }
    assert.matches("^Likely culprit: rank 2 has not started AllReduce 2 ", report)
    assert.matches("\nAlso: rank 2 is dead", report)
  end)

  it("ranks that were killed or exited after a long wait are not named", function()
    local report =
      report_on { "run_ahead", "!2: Reduce w 8", "sleep 2500", "!0: kill", "sleep 200", "exit" }
    assert.matches("^Likely culprit: rank 2 has not started Reduce 0 [^\n]*\nNo process", report)
  end)

  it("nobody is accused for dying after another rank has exited", function()
    report_on { "0: exit", "sleep 700", "kill" }
    assert.same({}, rig.json("pending").culprits)
  end)
end)

describe("pending says that it is not certain", function()
  it("of a send and a receive that differ", function()
    launch(3, { "0: Send w 8 1", "1: Recv w 9 0" })
    rig.await_report(
      "Not certain: rank 1 disagrees on the count of a transfer of communicator 0x5360: it started"
        .. " Recv 1 (9 float32) where rank 0 started Send 1 (8 float32)."
    )
  end)

  it("of a rank that has no trace", function()
    rig.launch_job(4, { "2: idle", "open w", "0: ready", "AllReduce w 8" })
    rig.await_report("Not certain: rank 2 left no trace")
  end)

  it("of a rank that may be waiting for one that has no trace", function()
    rig.launch_job(
      4,
      { "3: idle", "open w", "open h 2", "0: ready", "AllReduce h 8", "Reduce w 8" }
    )
    assert_says(rig.await_report("Not certain: rank 1 "), "waiting for one that has no trace")
  end)

  it("when every rank is stopped", function()
    launch(3, { "stop" })
    assert_says(rig.await_report("Not certain: rank "), "The whole job is stopped.")
  end)

  it("where graphs are replayed", function()
    launch(3, { "run_ahead", "!1: AllReduce w 8 0 replayed", "again 1 2" })
    assert_says(rig.await_report("Not certain: rank 1 "), "replays graphs")
  end)

  it("of a rank that is busy with other collectives", function()
    launch(3, { "run_ahead", "!1: Reduce w 8", "AllReduce x 8", "sleep 20", "again 2" })
    rig.eventually(function()
      return rig.text("pending"):find("^Not certain: rank 1 [^\n]*still starting other things")
    end)
  end)
end)

it("a rank that is late by the job's usual pause is not accused", function()
  rig.launch_job(2, {
    "open w",
    "AllReduce w 8",
    "1: sleep 1300",
    "AllReduce w 8",
    "again 2 2",
    "0: AllReduce w 8",
    "1: sleep 1100",
    "1: ready",
  })
  assert.matches("^No process stands out.*twice this job's usual pause", rig.text("pending"))
end)

describe("with a rank that is always late", function()
  before_each(function()
    rig.launch_job(4, { "open w", "2: sleep 30", "AllReduce w 1000", "again 2 19", "0: ready" })
  end)

  it("summary names it, and says by how much", function()
    local comm = rig.json("summary").communicators[1]
    assert.same({ "0x5360", 20, 2 }, { comm.id, comm.compared, comm.last_rank })
    assert.is_true(comm.times_last > 10 and comm.late_ns > 10e6)
    assert.matches(
      "Communicator 0x5360 of 4 ranks: rank 2 was last to start %d+ of",
      rig.text("summary")
    )
  end)

  it("export has a span for each collective, until the last rank starts it", function()
    local names, ends = {}, {}
    for _, event in ipairs(rig.decode(rig.text("export")).traceEvents) do
      if event.cat == "collective" and event.ph == "e" then
        ends[event.name] = ends[event.name] or event.ts
        assert.equal(ends[event.name], event.ts)
        table.insert(names, event.name)
      end
    end
    assert.same({ 80, "AllReduce 19" }, { #names, names[80] })
  end)

  it("show has the arm in use alone, with its strings", function()
    local call = rig.calls("--rank", "1", "--slot", "startEvent")[1]
    assert_says(
      call,
      'eDescr={type=ncclProfileColl, parentObj=NULL, rank=1, coll={seqNumber=0, func="AllReduce",'
    )
    assert_says(call, 'count=1000, root=0, datatype="ncclFloat32",')
    assert.is_nil(call:find("p2p"))
  end)
end)

it("a trace stays bounded, however many communicators and collectives come and go", function()
  local script = { "run_ahead", "open w", "AllReduce w 8", "close w", "again 3 3000", "ready" }
  -- ASan would give each context a new address, and closed handles are kept up to a higher bound.
  script.ASAN_OPTIONS = "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"
  rig.launch_job(1, script)
  assert.is_true(#shell.read(rig.files()[1]) < 1 << 20)
end)

it("the profiler fails no job for a wrong setting", function()
  local job = rig.launch_job(
    1,
    { "open w", "AllReduce w 8", "ready", TENON_FAULT = "?", TENON_VALIDATE = "?" }
  )
  job.kill()
  assert.equal(1, rig.slots().startEvent.calls)
end)

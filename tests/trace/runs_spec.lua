-- Which process and which run a trace belongs to, and whose clock is off.
local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

-- Offsets in tenon_header_t.
local PID, ORIGIN_NS, MACHINE, HEARTBEAT = 28, 56, 184, 208

describe("a folder of several runs", function()
  it("shows the newest, unless --run picks another", function()
    rig.play { "devices 1", RANK = "0" }
    rig.play { "devices 2", RANK = "1" }
    assert.equal(3, rig.slots(rig.traces).devices.calls)
    rig.play { "devices 4", RANK = "1" }
    rig.play { "devices 8", RANK = "0" }
    local result = rig.tenon("summary", "--json")
    assert.equal(12, rig.decode(result.out).records)
    assert.matches("the newest of 2 runs", result.err)
    assert.equal(3, rig.json("summary", "--run", "1").records)
    assert.equal(15, rig.json("summary", "--run", "all").records)
    assert.matches("there is no run 3", rig.tenon("show", "--run", "3").err)
  end)

  it("keeps a parent's children together, until one dies with a connection open", function()
    local player = os.getenv("TENON_BUILD") .. "/tests/trace/player"
    for _, script in ipairs {
      '"$0" "devices 1" _exit; "$0" "connect c a" kill; "$0" "devices 4"; true',
      '"$0" "devices 8"; true',
    } do
      shell.check { env = { TENON_TRACE = rig.traces }, "sh", "-c", script, player }
    end
    for run, records in ipairs { 2, 4, 8 } do
      assert.equal(records, rig.json("summary", "--run", tostring(run)).records)
    end
  end)

  it("keeps the traces of format 1 together", function()
    local sample = shell.read(os.getenv("TENON_SOURCE") .. "/tests/trace/format-1.tenon")
    shell.write(rig.traces .. "/a.tenon", sample)
    local records = rig.json("summary").records
    shell.write(rig.traces .. "/b.tenon", sample)
    rig.patch(rig.traces .. "/b.tenon", PID, "<I4", function(pid)
      return pid + 1
    end)
    rig.patch(rig.traces .. "/b.tenon", ORIGIN_NS, "<i8", function(ns)
      return ns + 60000000000
    end)
    assert.equal(2 * records, rig.json("summary").records)
  end)

  it("tells a restart from a rank that is left over, by the launcher's count", function()
    rig.launch { "devices 1", "ready", "linger", RANK = "0", TORCHELASTIC_RESTART_COUNT = "0" }
    rig.play { "devices 2", RANK = "0", TORCHELASTIC_RESTART_COUNT = "1" }
    assert.equal(2, rig.json("summary", "--run", "2").records)
  end)

  it("keeps one run whole, though its machines count restarts differently", function()
    rig.launch { "devices 1", "ready", "linger", RANK = "0", TORCHELASTIC_RESTART_COUNT = "0" }
    rig.play { "devices 2", RANK = "1", TORCHELASTIC_RESTART_COUNT = "1" }
    assert.equal(3, rig.json("summary").records)
  end)

  it("blames the newest run's culprit, with no launcher's variable", function()
    for _, late in ipairs { 0, 2 } do
      local job = rig.launch_job(
        4,
        { "open w", "AllReduce w 8", late .. ": ready", "!" .. late .. ": AllReduce w 8" }
      )
      rig.await_report("Likely culprit: rank " .. late .. " has not started AllReduce 1 ")
      shell.check { "sleep", "0.3" } -- for the heartbeats to show the wait too
      job.kill()
    end
    assert.matches("This is run 2 of 2", rig.text("pending"))
    assert.matches("^Likely culprit: rank 0 ", rig.text("pending", "--run", "1"))
  end)

  it("tells a new run from an old one that still hangs, by its communicator", function()
    for late, comm in ipairs { "w", "x" } do
      local step = "AllReduce " .. comm .. " 8"
      rig.launch_job(4, { "open " .. comm, step, late .. ": ready", "!" .. late .. ": " .. step })
      rig.await_report("Likely culprit: rank " .. late .. " has not started AllReduce 1 ")
    end
    assert.matches("^[^\n]*\nThis is run 2 of 2", rig.text("pending"))
  end)
end)

it(
  "a death comes before the failures that follow it, also with no heartbeat, as in format 1",
  function()
    rig.play { "connect c a", "sends c 3", "kill", RANK = "1" }
    rig.play { "connect d b", "sends d 3", RANK = "0", TENON_FAULT = "isend=ncclRemoteError@3" }
    for _, path in ipairs(rig.files()) do
      rig.patch(path, HEARTBEAT, "<i8", function()
        return 0
      end)
    end
    assert.matches("^Likely culprit: rank 1 is dead", rig.text("pending"))
  end
)

it("processes with one host name and pid, as in containers, stay apart", function()
  for _ = 1, 2 do
    rig.launch { "sleep 30", "devices 1", "ready", "linger" }
  end
  for _, path in ipairs(rig.files()) do
    rig.patch(path, PID, "<I4", function()
      return 1
    end)
  end
  assert.equal(2, #rig.json("pending").processes)
  assert.matches(":1#1, running.*:1#2, running", rig.text("pending"))
end)

describe("in a job that has ended, a machine whose clock is off", function()
  local function run_and_kill(version)
    local script = { "meet", "open w", "AllReduce w 8", "again 1 20", "0: ready" }
    local job = rig.launch_job(2, script, version)
    job.kill()
    rig.await_end()
    return rig.files()[1]
  end

  for version, seconds in pairs { [3] = -600, [7] = 600 } do
    it(("by %d s is lined up by its communicator"):format(seconds), function()
      rig.move(run_and_kill(version), seconds * 1000)
      assert.same({}, rig.json("pending").suspects)
      assert.is_true(rig.json("summary").communicators[1].late_ns < 300e9)
    end)
  end

  it("by too little for that is not taken for a slow one", function()
    rig.move(run_and_kill(), 300)
    local comm = rig.json("summary").communicators[1]
    assert.is_true(comm.late_ns < 150e6 or comm.doubt ~= nil)
  end)
end)

for _, place in ipairs { "this machine", "another machine" } do
  for _, seconds in ipairs { -30, 30 } do
    it(("a wall clock that is %d s off, on %s, accuses nobody"):format(seconds, place), function()
      rig.launch_job(
        4,
        { "connect", "open w", "AllReduce w 8", "0: ready", "pass", "AllReduce w 8", "again 2" }
      )
      local first = rig.files()[1]:match("%-(%d+)%-nccl")
      for _, path in ipairs(rig.files()) do
        if path:find("-" .. first .. "-", 1, true) then
          rig.patch(path, ORIGIN_NS, "<i8", function(ns)
            return ns + seconds * 1000000000
          end)
          rig.patch(path, MACHINE, "<i8", function(machine)
            return place == "this machine" and machine or ~machine
          end)
        end
      end
      for age in rig.text("pending"):gmatch("last call ([%d.]+) s ago") do
        assert.is_true(tonumber(age) < 20)
      end
      local report = rig.json("pending")
      assert.same({ {}, 4 }, { report.culprits, #report.processes })
    end)
  end
end

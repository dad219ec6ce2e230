-- Which process and which run a trace belongs to, and whose clock is off.
local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

-- Offsets in tenon_header_t.
local PID, ORIGIN_NS, MACHINE = 28, 56, 184

local function patch(path, offset, format, change)
  shell.check { "chmod", "u+w", path }
  local file <close> = assert(io.open(path, "r+b"))
  file:seek("set", offset)
  local old = string.unpack(format, file:read(format:packsize()))
  file:seek("set", offset)
  file:write(format:pack(change(old)))
end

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
      job.kill()
    end
    assert.matches("This is run 2 of 2", rig.text("pending"))
    assert.matches("^Likely culprit: rank 0 ", rig.text("pending", "--run", "1"))
  end)
end)

it("processes with one host name and pid, as in containers, stay apart", function()
  for _ = 1, 2 do
    rig.launch { "sleep 30", "devices 1", "ready", "linger" }
  end
  for _, path in ipairs(rig.files()) do
    patch(path, PID, "<I4", function()
      return 1
    end)
  end
  assert.equal(2, #rig.json("pending").processes)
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
          patch(path, ORIGIN_NS, "<i8", function(ns)
            return ns + seconds * 1000000000
          end)
          patch(path, MACHINE, "<i8", function(machine)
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

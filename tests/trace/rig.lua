-- Runs the player, and reads the traces that it leaves.
local json = require("dkjson")
local shell = require("support.shell")

local rig = {}

local PLAYER = os.getenv("TENON_BUILD") .. "/tests/trace/player"
local folder, started = nil, {}

function rig.start()
  folder = shell.scratch()
  rig.folder, rig.traces = folder, folder .. "/new/traces"
end

function rig.stop()
  for _, process in ipairs(started) do
    process.kill()
  end
  started = {}
  shell.remove(folder)
end

local function environment(script)
  local env = { TENON_TRACE = rig.traces }
  for name, value in pairs(script) do
    env[name] = type(name) == "string" and value or nil
  end
  return env
end

-- play { "devices 1", TENON_VALIDATE = "1" }
function rig.play(script)
  return shell.run { env = environment(script), PLAYER, table.unpack(script) }
end

-- The same, for a run that has to end well and say nothing on stderr. Gives its output.
function rig.play_quietly(script)
  local result = rig.play(script)
  -- In a child of fork, LeakSanitizer remarks on the parent's heartbeat thread.
  local said = result.err:gsub("==%d+==Running thread %d+ was not suspended[^\n]*\n", "")
  assert(result.status == 0 and said == "", result.status .. ": " .. result.err)
  return result.out
end

-- Starts a program, by default the player, and returns once it is ready. It stays until `kill`, or
-- the end of the test.
function rig.launch(script, command)
  local words = { "exec env" }
  for name, value in pairs(environment(script)) do
    table.insert(words, shell.quote(name .. "=" .. value))
  end
  for _, list in ipairs { command or { PLAYER }, script } do
    for _, word in ipairs(list) do
      table.insert(words, shell.quote(tostring(word)))
    end
  end
  local pipe = assert(io.popen(table.concat(words, " ")))
  local pid
  repeat
    pid = assert(pipe:read("l"), "the player ended early"):match("^ready (%d+)")
  until pid
  local process = {}
  function process.kill()
    if pid then
      shell.check { "sh", "-c", "kill -KILL " .. pid }
      pipe:read("a")
      pipe:close()
      pid = nil
    end
  end
  table.insert(started, process)
  return process
end

-- Launches job.c's simulated ranks, under the profiler of that version.
function rig.launch_job(ranks, script, version)
  local program = os.getenv("TENON_BUILD") .. "/tests/trace/job"
  script.TENON_TRACE_SIZE, script.NCCL_SOCKET_IFNAME = "64K", "lo"
  return rig.launch(
    script,
    { program, os.getenv("PROFILER"), version or 7, os.getenv("TRACED_TCP_NET"), ranks }
  )
end

function rig.tenon(view, ...)
  return shell.run { os.getenv("TENON"), "trace", view, rig.traces, ... }
end

function rig.text(view, ...)
  local result = rig.tenon(view, ...)
  assert(result.status == 0 and result.err == "", result.status .. ": " .. result.err)
  return result.out
end

function rig.decode(text)
  local value, rest, problem = json.decode(text)
  assert(value and text:find("^%s*$", rest), problem or "there is more after the JSON")
  return value
end

function rig.json(view, ...)
  return rig.decode(rig.text(view, "--json", ...))
end

function rig.records(...)
  local records = {}
  for line in rig.text("show", "--json", ...):gmatch("[^\n]+") do
    table.insert(records, rig.decode(line))
  end
  return records
end

-- What show prints, less times, threads and addresses.
function rig.calls(...)
  local calls = {}
  for line in rig.text("show", ...):gmatch("thread %d+  ([^\n]+)") do
    table.insert(
      calls,
      (line:gsub("0x%x+", "@"):gsub("  %[[%d.]+ %a+%]$", ""):gsub(" in [%d.]+ %a+", ""))
    )
  end
  return calls
end

function rig.slots(...)
  local slots = {}
  for _, row in ipairs(rig.json("summary", ...).slots) do
    slots[row.slot] = row
  end
  return slots
end

function rig.files(traces)
  local files = {}
  for path in shell.check({ "find", traces or rig.traces, "-type", "f" }):gmatch("[^\n]+") do
    table.insert(files, path)
  end
  return files
end

function rig.patch(path, offset, format, change)
  shell.check { "chmod", "u+w", path }
  local file <close> = assert(io.open(path, "r+b"))
  file:seek("set", offset)
  local old = string.unpack(format, file:read(format:packsize()))
  file:seek("set", offset)
  file:write(format:pack(change(old)))
end

-- Makes a trace look as if another machine had written it, whose clock is ahead by so much.
function rig.move(path, milliseconds)
  local ORIGIN_NS, MACHINE = 56, 184 -- in tenon_header_t
  rig.patch(path, ORIGIN_NS, "<i8", function(ns)
    return ns + milliseconds * 1000000
  end)
  rig.patch(path, MACHINE, "<i8", function(machine)
    return ~machine
  end)
end

-- Live processes take their time: tries until `attempt` gives something.
function rig.eventually(attempt, seconds)
  local deadline = os.time() + (seconds or 30)
  repeat
    local value = attempt()
    if value then
      return value
    end
    shell.check { "sleep", "0.05" }
  until os.time() > deadline
  error("it did not happen in time:\n" .. rig.tenon("pending").out, 2)
end

-- Waits until every process has ended. Gives the report.
function rig.await_end(traces)
  return rig.eventually(function()
    local report = shell.run({ os.getenv("TENON"), "trace", "pending", traces or rig.traces }).out
    return report:find("No process is running") and report
  end)
end

-- Waits until `pending` starts with this, where "AGE ago" stands for any age. Gives the report.
function rig.await_report(first_line)
  return rig.eventually(function()
    local report = rig.tenon("pending").out:gsub("[%d.]+ %a?s ago", "AGE ago")
    return report:sub(1, #first_line) == first_line and report
  end)
end

return rig

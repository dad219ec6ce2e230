-- Measures `pending` on random jobs of 2 to 64 ranks, each with one random fault or none. In a
-- quarter of them, one rank seems to be on another machine, whose clock is off.
-- TENON_FUZZ_SEED and TENON_FUZZ_SCALE give other jobs, and more of them.
local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

local SEED = tonumber(os.getenv("TENON_FUZZ_SEED")) or 1
local JOBS = 100 * (tonumber(os.getenv("TENON_FUZZ_SCALE")) or 1)
local AT_ONCE = 10

local function pick(list)
  return list[math.random(#list)]
end

local function add(script, ...)
  table.move({ ... }, 1, select("#", ...), #script + 1, script)
end

local function collective(comm)
  local name = pick { "AllReduce", "AllGather", "ReduceScatter", "Broadcast", "Reduce" }
  return ("%s %s %d"):format(name, comm or pick { "w", "x", "h" }, pick { 1, 1000, 65536 })
end

-- Each has the fewest ranks among which its culprit can be told from the rest, and gives the
-- victim's steps and the others'.
local function instead(own, usual)
  return function()
    local comm = pick { "w", "x", "h" }
    return { own:format(comm) }, { usual:format(comm) }
  end
end

local function just(step)
  return function()
    return { step }, {}
  end
end

local MISHAPS =
  { { 2, just("idle") }, { 2, just("kill") }, { 2, just("exit") }, { 2, just("stop") } }
local MISTAKES = {
  { 3, instead("sleep 0", "AllReduce %s 77") },
  { 3, instead("Reduce %s 77", "sleep 0") },
  { 3, instead("AllGather %s 77", "AllReduce %s 77") },
  { 3, instead("AllReduce %s 78", "AllReduce %s 77") },
  { 3, instead("AllReduce %s 77 0 int32", "AllReduce %s 77") },
  { 3, instead("Broadcast %s 77 1", "Broadcast %s 77 0") },
  {
    3,
    function()
      return { "Reduce x 77", "Reduce w 77" }, { "Reduce w 77", "Reduce x 77" }
    end,
  },
  {
    2,
    function(victim, ranks)
      return {}, { ("%d: Send w 77 %d"):format((victim + math.random(ranks - 1)) % ranks, victim) }
    end,
  },
}

-- A job of collectives, or else a ring of messages through the TCP plugin.
local function random_job(is_faulty)
  local ranks = math.floor(2 ^ (1 + 5 * math.random()) + 0.5)
  local job = { ranks = ranks, victim = math.random(ranks) - 1, version = math.random(8) }
  local script, is_ring = {}, math.random(4) == 1
  local step = is_ring and function()
    return "pass"
  end or collective
  if is_ring then
    add(script, pick { "stay", "sleep 0" }, "connect")
  else
    add(
      script,
      "meet",
      "open w",
      "open x",
      "open h " .. (ranks >= 6 and 2 or 1),
      collective("w"),
      collective("x"),
      collective("h")
    )
  end
  local fault
  repeat
    fault = pick((is_ring or math.random(3) == 1) and MISHAPS or MISTAKES)
  until ranks >= fault[1]
  for _ = 1, math.random(20) do
    add(script, step())
  end
  add(script, job.victim .. ": ready")
  if not is_faulty then
    if not is_ring and math.random(2) == 1 then -- a receive that is posted in advance
      local peer = (job.victim + 1) % ranks
      add(script, ("%d: Recv %s 77 %d ahead"):format(job.victim, pick { "w", "x" }, peer))
    end
    add(
      script,
      ("%d: sleep %d"):format(job.victim, math.random(100)),
      step(),
      step(),
      "sleep 20",
      "again 4"
    )
  else
    local own, others = fault[2](job.victim, ranks)
    for _, each in ipairs(own) do
      add(script, job.victim .. ": " .. each)
    end
    for _, each in ipairs(others) do
      add(script, each:find(":") and each or "!" .. job.victim .. ": " .. each)
    end
    add(
      script,
      step(),
      step(),
      is_ring and "pass" or collective("w"),
      is_ring and "again 1" or "idle"
    )
  end
  -- From another machine, a rank that is stopped looks like a file system that lags.
  local can_move = not (is_faulty and fault == MISHAPS[4])
  job.clock_error = can_move and math.random(4) == 1 and pick { -30000, -2000, 2000, 30000 }
  job.script = script
  return job
end

local function ask(job)
  local report =
    shell.check { os.getenv("TENON"), "trace", "pending", job.script.TENON_TRACE, "--json" }
  return rig.decode(report).culprits[1]
end

-- Gives a line for each job that `judge` finds fault with.
local function run_jobs(is_faulty, judge)
  math.randomseed(SEED, is_faulty and 1 or 2)
  local misses = {}
  for _ = 1, JOBS // AT_ONCE do
    local jobs = {}
    for i = 1, AT_ONCE do
      jobs[i] = random_job(is_faulty)
      jobs[i].script.TENON_TRACE = rig.traces .. "/" .. i
      jobs[i].process = rig.launch_job(jobs[i].ranks, jobs[i].script, jobs[i].version)
      if jobs[i].clock_error then
        rig.move(rig.files(jobs[i].script.TENON_TRACE)[1], jobs[i].clock_error)
      end
    end
    shell.check { "sleep", "1.2" } -- no younger wait is held against anyone
    for _, job in ipairs(jobs) do
      local miss = judge(job)
      local about = ("%d ranks, v%d, a clock off by %d ms, %s"):format(
        job.ranks,
        job.version,
        job.clock_error or 0,
        table.concat(job.script, "; ")
      )
      misses[#misses + 1] = miss and about .. "\n  " .. miss
      job.process.kill()
    end
    shell.remove(rig.traces)
  end
  print(("%d of %d jobs judged rightly"):format(JOBS - #misses, JOBS))
  return misses
end

it("the first name is right in at least 99 of 100 jobs with a fault", function()
  local misses = run_jobs(true, function(job)
    local deadline, culprit = os.time() + 20, ask(job)
    while not culprit and os.time() < deadline do
      shell.check { "sleep", "0.1" }
      culprit = ask(job)
    end
    return not culprit and "no verdict" or culprit.rank ~= job.victim and culprit.text or nil
  end)
  assert(#misses <= JOBS // 100, table.concat(misses, "\n"))
end)

it("no healthy job is accused, while it runs or once it is killed", function()
  local misses = run_jobs(false, function(job)
    local culprit = ask(job)
    job.process.kill()
    rig.await_end(job.script.TENON_TRACE)
    culprit = culprit or ask(job)
    return culprit and culprit.text
  end)
  assert(#misses == 0, table.concat(misses, "\n"))
end)

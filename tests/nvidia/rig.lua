-- Runs nccl-rig, and checks what every run has to show.
local assert = require "luassert"
local json = require "dkjson"
local shell = require "support.shell"

local rig = {}

-- run { "--ranks=4", "all-reduce 1K", NCCL_PROTO = "LL" } gives { status, out, err }.
function rig.run(job)
  local env = {}
  for name, value in pairs(job) do
    env[name] = type(name) == "string" and value or nil
  end
  return shell.run { env = env, os.getenv "NCCL_RIG", "--timeout=240", table.unpack(job) }
end

-- The job has to succeed with validation on, which then finds no fault and nothing left open.
-- Gives the output, and the trace's summary by slot.
function rig.validate(job)
  local traces = shell.scratch()
  local _ <close> = setmetatable({}, {
    __close = function()
      shell.remove(traces)
    end,
  })
  job.TENON_VALIDATE, job.TENON_TRACE = "1", traces
  local result = rig.run(job)
  assert(result.status == 0 and result.err == "", result.out .. result.err)

  local tenon = os.getenv "TENON"
  local summary = json.decode(shell.check { tenon, "trace", "summary", traces, "--json" })
  assert.equal(0, summary.violations)
  assert.matches("Nothing is pending", shell.check { tenon, "trace", "pending", traces })
  local slots = {}
  for _, row in ipairs(summary.slots) do
    slots[row.slot] = row
  end
  return result.out, slots
end

-- How many ranks passed the step, with `choices` as what NCCL chose.
function rig.passes(out, step, choices)
  local line = ("%s: ok (%s"):format(step, choices or ""):gsub("%p", "%%%0")
  return select(2, out:gsub("rank %d+: " .. line, ""))
end

-- Sends, receives and ring all-reduces in one protocol. `count` is that of the largest.
function rig.move_data(plugin, ranks, protocol, count)
  local exchange, all_reduce = "all-to-all " .. count, "all-reduce " .. count
  local out, slots = rig.validate {
    "--net=" .. plugin,
    "--ranks=" .. ranks,
    "0: send 1 type=uint8 peer=1",
    "1: recv 1 type=uint8 peer=0",
    "all-to-all 0",
    exchange,
    "all-reduce 1 times=9",
    all_reduce,
    "all-reduce 4099 type=float32",
    NCCL_ALGO = "Ring",
    NCCL_PROTO = protocol,
    NCCL_ALLOC_P2P_NET_LL_BUFFERS = protocol == "LL" and 1 or 0,
    NCCL_P2P_LL_THRESHOLD = 1 << 30,
    NCCL_LL128_BUFFSIZE = 1 << 16, -- unused, and slow to clear
  }
  assert.equal(ranks, rig.passes(out, exchange, protocol .. ", 2 channels"), out)
  assert.equal(ranks, rig.passes(out, all_reduce, "ring, " .. protocol .. ", 2 channels"), out)
  assert.is_true(slots.isend.bytes > 4 * count * (ranks - 1) * (ranks + 2))
end

return rig

-- The generator's time and memory: on nccl_net, on all families, and as a spec grows tenfold.
package.path = os.getenv("TENON_SOURCE") .. "/tests/?.lua;" .. package.path
local shell = require("support.shell")

local SPECS = os.getenv("TENON_SOURCE") .. "/spec/"
local ROUNDS = 7
local scratch = shell.scratch()

-- The least CPU time of several runs, in seconds, and the peak memory in MB.
local function measure(folder)
  local report = "local exit = os.exit os.exit = function(status)"
    .. ' print(os.clock(), io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)")) exit(status) end'
  local best, peak = math.huge, 0
  for _ = 1, ROUNDS do
    local seconds, kib = shell
      .check({
        "lua5.4",
        "-e",
        report,
        os.getenv("TENON_GEN"),
        "generate",
        folder,
        "-o",
        scratch .. "/out",
      })
      :match("(%S+)%s+(%S+)")
    best, peak = math.min(best, tonumber(seconds)), math.max(peak, tonumber(kib) / 1000)
  end
  return best, peak
end

-- Eleven versions. Each changes a tenth of the slots, and of the structs that they fill in.
local function invent(slot_count)
  local folder = ("%s/slots-%d"):format(scratch, slot_count)
  shell.write(
    folder .. "/family.lua",
    [[family "big" { table = "big_v{N}_t", symbol = "bigPlugin_v{N}",
      result = { type = "int", ok = "0", unsupported = "-1", out_of_range = "-2" } }]]
  )
  local first = [[struct "info@_v{N}_t" { field "int speed", field "int port" }
    slot "int get@(int dev, info@_v{N}_t *info)" { out = { "info" } }]]
  local change = [[struct "info@_v{N}_t" { field "int lanes" { after = "speed", default = "1" } }
    slot "int get@(long dev, info@_v{N}_t *info)"]]
  for version = 1, 11 do
    local parts = {}
    for slot = 1, slot_count do
      if version == 1 or slot % 10 == version - 2 then
        parts[#parts + 1] = (version == 1 and first or change):gsub("@", slot)
      end
    end
    shell.write(("%s/v%d.lua"):format(folder, version), table.concat(parts, "\n"))
  end
  return folder
end

print(("nccl_net          %.3f s, %.0f MB"):format(measure(SPECS .. "nccl_net")))
local small = measure(invent(20))
local large, peak = measure(invent(200))
print(
  ("200 slots         %.3f s, %.0f MB: %.1fx the time of 20"):format(large, peak, large / small)
)
local all = 0
for family in shell.check({ "ls", SPECS }):gmatch("%S+") do
  all = all + measure(SPECS .. family)
end
print(("all families      %.3f s"):format(all))
shell.remove(scratch)

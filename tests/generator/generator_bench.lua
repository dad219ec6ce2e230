-- The generator's time and memory: on nccl_net, on all families, and on a spec ten times larger.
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

-- nccl_net with each slot and struct, and every change to them, ten times over.
local function tenfold()
  local folder = scratch .. "/tenfold"
  shell.check { "cp", "-r", SPECS .. "nccl_net", folder }
  os.remove(folder .. "/abi.lock")
  os.remove(folder .. "/contract.lua")
  local header = shell.read(os.getenv("TENON_SOURCE") .. "/generated/nccl_net/nccl_net.h")
  local names = { name = true }
  for name in header:gmatch("\n    ncclResult_t %(%*(%w+)%)") do
    names[name] = true
  end
  for number = 2, 12 do
    local path = ("%s/v%d.lua"):format(folder, number)
    local copies = { shell.read(path) }
    for copy = 2, 10 do
      copies[copy] = ("\n" .. copies[1])
        :gsub("\nversion %b{}", "")
        :gsub("\nconstant [^\n]*", "")
        :gsub("\ntypedef %b[]", "")
        :gsub("ncclNet(%a+_v[{%d])", "ncclNet" .. copy .. "%1")
        :gsub("%f[%w_]%a+%f[^%w_]", function(word)
          return names[word] and word .. copy
        end)
    end
    shell.write(path, table.concat(copies, "\n"))
  end
  return folder
end

local net, net_peak = measure(SPECS .. "nccl_net")
print(("nccl_net          %.3f s, %.0f MB"):format(net, net_peak))
local large, large_peak = measure(tenfold())
print(("ten times larger  %.3f s, %.0f MB: %.1fx the time"):format(large, large_peak, large / net))
local all = 0
for family in shell.check({ "ls", SPECS }):gmatch("%S+") do
  all = all + measure(SPECS .. family)
end
print(("all families      %.3f s"):format(all))
shell.remove(scratch)

-- lua bench_memory.lua LAUNCH PROGRAM LIBRARY: the heap that rank 0 holds for each further peer.
local shell = dofile(os.getenv "TENON_SOURCE" .. "/tests/support/shell.lua")
local launch, program, library = ...

local function heap(ranks)
  local out = shell.check {
    launch,
    ranks,
    program,
    library,
    env = { GLIBC_TUNABLES = "glibc.malloc.tcache_count=0" }, -- cached chunks would count as used
  }
  local started, connected = out:match "(%d+) (%d+)"
  return { ranks = ranks, started = tonumber(started), connected = tonumber(connected) }
end

print "Bytes of heap for each further idle peer (target: under 1024, and flat)"
print "ranks      after start-up   after talking to all"
local smaller = heap(2)
for _, ranks in ipairs { 4, 10, 20, 40 } do
  local larger = heap(ranks)
  local function each(stage)
    return (larger[stage] - smaller[stage]) // (ranks - smaller.ranks)
  end
  print(("%2d to %2d %16d %22d"):format(smaller.ranks, ranks, each "started", each "connected"))
  smaller = larger
end

-- Segments in GPU memory, on a stand-in for $GPU_RUNTIME and a mock network device.
local shell = require "support.shell"

local folder = os.getenv "TENON_BUILD" .. "/tests/realm_gex/"
local HOST, GPU, DMABUF = 1, 2, 4
local traffic = "flush 10 bytes\nput delivered\nflush 20 bytes\nget done\n"

local function run(env)
  local library = folder .. "librealm-gex-mock.so"
  return shell.check { "timeout", "60", folder .. "scenarios", library, "gpu_memory", env = env }
end

describe("GPU memory", function()
  it("is not advertised unless the network device and the GPU agree on a way", function()
    assert.equal("not advertised\n", run {})
    assert.equal("not advertised\n", run { MOCK_MEMORY = HOST | DMABUF, STAND_IN_OLD = 1 })
  end)

  it("is registered by its address, and flushed before it is used", function()
    assert.equal(
      "register 5000 bytes by address\n" .. traffic,
      run { MOCK_MEMORY = HOST | GPU | DMABUF }
    )
  end)

  it("is otherwise exported in whole pages, on its own device", function()
    assert.equal(
      "register 5000 bytes at offset 100 of a dma-buf\n" .. traffic,
      run { MOCK_MEMORY = HOST | DMABUF }
    )
  end)
end)

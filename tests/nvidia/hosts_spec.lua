local shell = require "support.shell"

local build = os.getenv "NVIDIA_BUILD"
local tcp = os.getenv "TCP_NET"

describe("real NCCL", function()
  local scratch
  before_each(function()
    scratch = shell.scratch()
    for name, file in pairs {
      ["libcudart.so.10.1"] = "libcudart-10.1.so",
      ["libcudart.so.11.0"] = "libcudart-11.0.so",
      ["libnvidia-ml.so.1"] = "libnvml.so",
    } do
      shell.check { "ln", "-s", build .. "/" .. file, scratch .. "/" .. name }
    end
  end)
  after_each(function()
    shell.remove(scratch)
  end)

  -- Gives the set of transports that the two ranks' channels went through. 2.7.8 looks for no other
  -- file than libnccl-net.so, and has no way to insist on a transport, so the log has to tell.
  local function transports(release)
    local log = shell.check {
      build .. "/nccl-host",
      ("%s/%s/libnccl.so.2"):format(os.getenv "NCCL_CACHE", release),
      env = {
        LD_LIBRARY_PATH = scratch,
        NCCL_DEBUG = "INFO",
        NCCL_TOPO_FILE = os.getenv "TENON_SOURCE" .. "/tests/nvidia/one-gpu.xml",
      },
    }
    assert.equal(2, select(2, log:gsub("communicator created and destroyed", "")))
    local used = {}
    for name in log:gmatch "via NET/([^/]+)/" do
      used[name] = true
    end
    return used
  end

  for _, release in ipairs { "2.7.8", "2.11.4", "2.14.3" } do
    it(release .. " makes a communicator through the TCP plugin", function()
      shell.check { "ln", "-s", tcp, scratch .. "/libnccl-net.so" }
      assert.same({ ["tenon-tcp"] = true }, transports(release))
    end)
  end

  it("passes over a plugin of other versions, and uses it once it is wrapped", function()
    local plugin = os.getenv "TENON_BUILD" .. "/tests/tools/libflawed-net-first.so" -- v4 and v12
    local installed = scratch .. "/libnccl-net.so"
    shell.check { "ln", "-s", plugin, installed }
    assert.same({ Socket = true }, transports "2.7.8")
    os.remove(installed)
    shell.check { os.getenv "TENON", "wrap", plugin, "-o", installed }
    for _, release in ipairs { "2.7.8", "2.11.4", "2.14.3" } do
      assert.same({ first = true }, transports(release))
    end
  end)
end)

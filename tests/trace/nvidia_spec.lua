-- Validation has to be silent on code that we did not write.
local rig = require "trace.rig"
local shell = require "support.shell"

local build = os.getenv "NVIDIA_BUILD"

before_each(rig.start)
after_each(rig.stop)

local function assert_silent(command)
  command.env = command.env or {}
  command.env.TENON_VALIDATE, command.env.TENON_TRACE = "1", rig.traces
  local result = shell.run(command)
  assert.same({ 0, "" }, { result.status, result.err })
  assert.equal(0, rig.json("summary").violations)
  assert.matches("Nothing is pending", rig.text "pending")
end

describe("validation is silent on", function()
  for _, version in ipairs { 3, 4, 6, 11 } do
    it(("NVIDIA's v%d socket transport, at every version"):format(version), function()
      local plugin = ("%s/libnccl-net-nvidia-v%d.so"):format(build, version)
      local wrapped = rig.folder .. "/wrapped.so"
      shell.check { os.getenv "TENON", "wrap", plugin, "-o", wrapped }
      assert_silent { os.getenv "DEMO", wrapped }
      local slots = rig.slots()
      assert.is_true(slots.isend.bytes > 0)
      assert.equal(2 * slots.isend.bytes, slots.test.bytes)
    end)
  end

  for _, release in ipairs { "2.7.8", "2.11.4", "2.14.3" } do
    it(("NCCL %s as the host"):format(release), function()
      for name, file in pairs {
        ["libcudart.so.10.1"] = build .. "/libcudart-10.1.so",
        ["libcudart.so.11.0"] = build .. "/libcudart-11.0.so",
        ["libnvidia-ml.so.1"] = build .. "/libnvml.so",
        ["libnccl-net.so"] = os.getenv "TRACED_TCP_NET",
      } do
        shell.check { "ln", "-s", file, rig.folder .. "/" .. name }
      end
      assert_silent {
        build .. "/nccl-host",
        ("%s/%s/libnccl.so.2"):format(os.getenv "NCCL_CACHE", release),
        env = {
          LD_LIBRARY_PATH = rig.folder,
          NCCL_TOPO_FILE = os.getenv "TENON_SOURCE" .. "/tests/nvidia/one-gpu.xml",
        },
      }
      assert.is_true(rig.slots().closeSend.calls >= 2)
    end)
  end
end)

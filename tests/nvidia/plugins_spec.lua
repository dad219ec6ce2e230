local command = require "tools.command"
local shell = require "support.shell"

describe("NVIDIA's socket transport", function()
  -- How many requests a comm holds, and how many each version promises.
  local holds = { [3] = 128, [4] = 8, [6] = 8, [11] = 32 }
  local function promised(version)
    return version < 4 and 16 or version < 7 and 8 or 32
  end

  for _, version in ipairs { 3, 4, 6, 11 } do
    local plugin = ("%s/libnccl-net-nvidia-v%d.so"):format(os.getenv "NVIDIA_BUILD", version)

    it("passes tenon check at v" .. version, function()
      local report, status = command.report { "check", plugin }
      assert.same({ version }, command.versions(report.tables))
      assert.same({}, command.findings(report, "fail"))
      assert.equal(0, status)
      local blemishes = {
        [6] = { "refused", "stranger", "full-backlog" },
        [11] = { "properties-written", "stranger", "full-backlog" },
      }
      for _, warning in ipairs(command.findings(report, "warning")) do
        local known = "link-local chosen-device " .. table.concat(blemishes[version] or {}, " ")
        assert.matches(warning:match "^v%d+ ([^:]+)", known, 1, true)
      end
    end)

    it("at v" .. version .. ", wrapped, moves data at v2 to v12", function()
      local scratch = shell.scratch()
      finally(function()
        shell.remove(scratch)
      end)
      local wrapped = scratch .. "/wrapped.so"
      shell.check { os.getenv "TENON", "wrap", plugin, "-o", wrapped }

      local report = command.report { "check", wrapped, "--rule=transfer" }
      assert.same({ 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }, command.versions(report.tables))
      assert.same({}, command.findings(report, "fail", "warning", "not tested"))

      -- At the two ends of the ladder, every other rule holds too, but for the documented loss.
      for _, offered in ipairs { 2, 12 } do
        local failures =
          command.findings(command.report { "check", wrapped, "--abi=" .. offered }, "fail")
        local loss = "v%d requests-in-flight: irecv(%s): returned ncclInternalError "
          .. "with %d in flight"
        local lossy = holds[version] < promised(offered)
        local arguments = offered == 2 and "size 256, mhandle NULL" or "n 1"
        assert.same(lossy and { loss:format(offered, arguments, holds[version]) } or {}, failures)
      end
    end)
  end
end)

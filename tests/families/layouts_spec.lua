-- Holds each header against layouts/*.tsv, which were measured on upstream's own releases
-- (x86-64 Linux; the last column names the tag or commit).
local shell = require("support.shell")

local generated = os.getenv("TENON_BUILD") .. "/generated"
local cc = os.getenv("TENON_CROSS_CC") or "cc"

-- For names that upstream reuses: the version, or the type, that each release's rows describe.
local ABI = { c74ac923 = 1, ["26a53ece"] = 2, ["58f0db5"] = 1, ["v0.4"] = 2 }
local LATEST = { ["80db04fd"] = 2, ["v0.13.0"] = 3 }

local function c_type(row)
  if row.type == "flagcxDeviceAdaptor_latest" and LATEST[row.source] then
    return "struct flagcxDeviceAdaptor_v" .. LATEST[row.source]
  end
  if row.type == "flagcxNetAdaptor_latest" and row.source == "v0.12.0" then
    return "struct flagcxNetAdaptor_v2"
  end
  local is_tag = row.type:find("^flagcx") and not row.type:find("_t$") or row.type:find("^gex")
  return is_tag and "struct " .. row.type or row.type
end

local function assertions(row)
  local type = c_type(row)
  if row.member == "*" then
    return { ("sizeof(%s) == %s"):format(type, row.size) }
  end
  local member = ("((%s *)0)->%s"):format(type, row.member)
  local checks = {
    ("offsetof(%s, %s) == %s"):format(type, row.member, row.offset),
    ("sizeof(%s) == %s"):format(member, row.size),
  }
  if not row.ctype:find("{...}", 1, true) then
    checks[3] = ("__builtin_types_compatible_p(__typeof__(%s), %s)"):format(member, row.ctype)
  end
  return checks
end

local function read_rows(family)
  local by_abi = {}
  local path = ("%s/tests/families/layouts/%s.tsv"):format(os.getenv("TENON_SOURCE"), family)
  for line in shell.read(path):gmatch("\n([^\n]+)") do
    local row = {}
    row.type, row.member, row.offset, row.size, row.ctype, row.source =
      line:match(("(.*)\t"):rep(5) .. "(.*)")
    local abi = ABI[row.source] or 1
    by_abi[abi] = by_abi[abi] or {}
    table.insert(by_abi[abi], row)
  end
  return by_abi
end

for _, family in ipairs {
  "nccl_net",
  "nccl_gin",
  "nccl_rma",
  "nccl_collnet",
  "nccl_env",
  "nccl_tuner",
  "nccl_profiler",
  "flagcx_device",
  "flagcx_net",
  "realm_gex",
  "yaksa_gpudriver",
} do
  describe(family .. ".h", function()
    it("has upstream's sizes, offsets and types", function()
      local folder = shell.scratch()
      finally(function()
        shell.remove(folder)
      end)
      for abi, rows in ipairs(read_rows(family)) do
        assert.is_true(#rows >= 10)
        local lines = { ("#define TENON_%s_ABI %d\n#include <%s.h>"):format(family, abi, family) }
        for _, row in ipairs(rows) do
          for _, check in ipairs(assertions(row)) do
            table.insert(
              lines,
              ('_Static_assert(%s, "%s.%s");'):format(check, row.type, row.member)
            )
          end
        end
        shell.write(folder .. "/check.c", table.concat(lines, "\n"))
        shell.check { cc, "-std=c11", "-fsyntax-only", "-I", generated, folder .. "/check.c" }
      end
    end)

    it("compiles alone, as C11 and as C++", function()
      for _, compiler in ipairs {
        { "gcc", "c", "c11" },
        { "clang", "c", "c11" },
        { "g++", "c++", "c++11" },
        { "clang++", "c++", "c++20" },
      } do
        local header = ("%s/%s.h"):format(generated, family)
        shell.check {
          compiler[1],
          "-x",
          compiler[2],
          "-std=" .. compiler[3],
          "-fsyntax-only",
          "-Wall",
          "-Wextra",
          "-Wpedantic",
          "-Werror",
          "-include",
          header,
          "/dev/null",
        }
      end
    end)
  end)
end

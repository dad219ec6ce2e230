-- The generator as a library: a spec's folder in, a model or its files out.
local Diagnostics = require("tenon.diagnostics")
local files = require("tenon.files")
local plan = require("tenon.plan")
local resolve = require("tenon.resolve")

local tenon = { VERSION = "0.2.0" }

local EMITTERS = {
  { "%s.h", require("tenon.emit.header") },
  { "%s_shims.c", require("tenon.emit.shims") },
  { "%s_layers.c", require("tenon.emit.layers") },
  { "%s_stub.c", require("tenon.emit.stub") },
  { "%s.md", require("tenon.emit.reference") },
  { "%s_callers.h", require("tenon.emit.callers") },
}

---Loads, resolves and plans a family.
---@param folder string
---@return Family? family nil if the spec has any error
---@return Diagnostics diagnostics
function tenon.read(folder)
  local diagnostics = Diagnostics.new()
  local family = resolve(folder, diagnostics)
  if family and not diagnostics:full() then
    plan(family)
  end
  return not diagnostics:failed() and family or nil, diagnostics
end

---@param family Family
---@return { name: string, text: string }[]
function tenon.emit(family)
  local outputs = {}
  for i, emitter in ipairs(EMITTERS) do
    outputs[i] = { name = emitter[1]:format(family.name), text = emitter[2](family) }
  end
  return outputs
end

---@param folder string
---@param found string[]
---@return string[]
local function sources_under(folder, found)
  for _, name in ipairs(files.list(folder) or {}) do
    local path = folder .. "/" .. name
    if files.is_folder(path) then
      sources_under(path, found)
    elseif name:find("^%w.*%.h$") or name:find("^%w.*%.inc$") or name:find("^%w.*%.lua$") then
      table.insert(found, path)
    end
  end
  return found
end

---Every file of the generator, since a change to any of them can change the output.
---@return string[]
function tenon.sources()
  return sources_under(files.home .. "/tenon", sources_under(files.home .. "/../runtime/core", {}))
end

return tenon

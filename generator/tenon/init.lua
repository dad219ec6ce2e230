-- The generator as a library: a spec's folder in, a model or its files out.
local Diagnostics = require("tenon.diagnostics")
local plan = require("tenon.plan")
local resolve = require("tenon.resolve")

local tenon = {}

local EMITTERS = {
  { "%s.h", require("tenon.emit.header") },
  { "%s_shims.c", require("tenon.emit.shims") },
  { "%s_layers.c", require("tenon.emit.layers") },
  { "%s_stub.c", require("tenon.emit.stub") },
  { "%s.md", require("tenon.emit.reference") },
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

return tenon

std = "lua54"
max_line_length = false -- StyLua's business

files["tests"] = { std = "+busted" }

-- A spec's globals are the words of the language, and tenon-gen itself refuses an unknown one.
local spec = { ignore = { "113" } }
files["spec"] = spec
files["**/family.lua"] = spec
files["**/v[0-9]*.lua"] = spec
files["**/spec/contract.lua"] = spec
files["tests/**/contract.lua"] = spec

-- These only declare the words, for editors.
files["generator/definitions"] = { ignore = { "111", "212" } }

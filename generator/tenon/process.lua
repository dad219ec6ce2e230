-- Runs other programs, for the commands that start a spec or a plugin.
local lists = require("tenon.lists")

local process = {}

---The words as the shell must read them.
---@param words string[]
---@return string
function process.line(words)
  local quoted = lists.map(words, function(word)
    return "'" .. word:gsub("'", [['\'']]) .. "'"
  end)
  return table.concat(quoted, " ")
end

---The one line that a program prints. Its errors go to the user.
---@param words string[]
---@return string? answer nil if it failed
function process.answer(words)
  local pipe = assert(io.popen(process.line(words)))
  local output = pipe:read("a")
  return pipe:close() and (output:gsub("\n$", "")) or nil
end

return process

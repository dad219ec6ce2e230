-- The few table functions that Lua lacks.
local lists = {}

---@generic T, U
---@param list T[]
---@param transform fun(item: T): U? items that give nil are left out
---@return U[]
function lists.map(list, transform)
  local mapped = {}
  for _, item in ipairs(list) do
    mapped[#mapped + 1] = transform(item)
  end
  return mapped
end

---@generic T
---@param list T[]
---@param more T[]
---@return T[] list
function lists.extend(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

---A shallow copy, with some keys changed.
---@generic T: table
---@param original T
---@param changes? table
---@return T
function lists.copy(original, changes)
  local copy = {}
  for key, value in pairs(original) do
    copy[key] = value
  end
  if changes then
    for key, value in pairs(changes) do
      copy[key] = value
    end
  end
  return copy
end

---@param list? string[]
---@return table<string, boolean>
function lists.set(list)
  local set = {}
  for _, item in ipairs(list or {}) do
    set[item] = true
  end
  return set
end

---@param text string
---@return table<string, boolean>
function lists.word_set(text)
  local set = {}
  for word in text:gmatch("%S+") do
    set[word] = true
  end
  return set
end

---@param list { name: string }[]
---@return table<string, any>
function lists.by_name(list)
  local index = {}
  for _, item in ipairs(list) do
    index[item.name] = item
  end
  return index
end

---The string keys in order: `pairs` would make the output differ from run to run.
---@param map? table
---@return string[]
function lists.keys(map)
  local keys = {}
  for key in pairs(map or {}) do
    if type(key) == "string" then
      keys[#keys + 1] = key
    end
  end
  table.sort(keys)
  return keys
end

return lists

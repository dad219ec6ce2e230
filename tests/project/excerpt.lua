-- Decides whether the output that a page shows is an excerpt of what a command printed.
local excerpt = {}

-- These stand in a line while it is escaped, and then become patterns.
local ANYTHING, WORD, TIME, ADDRESS = "\1", "\2", "\3", "\4"
local PATTERNS = { [ANYTHING] = ".*", [WORD] = "%S+", [TIME] = "[%d.,]+ %a+", [ADDRESS] = "0x%x+" }
local TIME_UNITS = { ns = TIME, us = TIME, ms = TIME, s = TIME }

local function escape(text)
  return (text:gsub("%p", "%%%0"))
end

-- Columns widen with their numbers, so a run of spaces counts as one.
local function lines_of(text)
  local lines = {}
  for line in text:gmatch "([^\n]*)\n?" do
    lines[#lines + 1] = line:gsub("%s+", " "):match "^ ?(.-) ?$"
  end
  return lines
end

local function pattern(line, varying)
  line = line:gsub("%.%.%.", ANYTHING):gsub("0x%x%x%x%x%x%x+", ADDRESS)
  line = line:gsub("%f[%w]%d[%d.,]* (%a+)%f[%W]", TIME_UNITS)
  for word in varying:gmatch "%S+" do
    line = line:gsub("%f[%w]" .. escape(word) .. "%f[%W]", WORD)
  end
  return "^" .. escape(line):gsub("%c", PATTERNS) .. "$"
end

-- Gives the first line of `shown` that is not in its place in `printed`, or nil. `varying` lists
-- words of `shown` that differ from run to run.
function excerpt.missing(shown, printed, varying)
  local wanted, lines = lines_of(shown), lines_of(printed)
  -- Every line of `printed` at which the rest of the excerpt could begin.
  local starts = {}
  local function start_anywhere_from(first)
    starts = {}
    for i = first, #lines do
      starts[#starts + 1] = i
    end
  end

  start_anywhere_from(1)
  for _, line in ipairs(wanted) do
    if line == "..." then
      start_anywhere_from(starts[1] or #lines + 1)
    else
      local expected, after = pattern(line, varying or ""), {}
      for _, i in ipairs(starts) do
        if lines[i] and lines[i]:find(expected) then
          after[#after + 1] = i + 1
        end
      end
      if #after == 0 then
        return line
      end
      starts = after
    end
  end
end

return excerpt

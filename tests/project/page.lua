-- Follows a page of the manual as a reader would, and compares what it shows with what is printed.
local excerpt = require "project.excerpt"
local project = require "project.project"
local shell = require "support.shell"

local page = {}

local function blocks(markdown)
  local found, open, number, previous = {}, nil, 0, nil
  for line in markdown:gmatch "([^\n]*)\n?" do
    number = number + 1
    local indent, fence, info = line:match "^( *)(```+)%s*(.-)%s*$"
    if not open and fence then
      open = { line = number, indent = #indent, fence = fence, info = info, text = "" }
      open.language, open.straight_after = info:match "^%S*", previous
    elseif open and fence == open.fence and info == "" then
      found[#found + 1], previous, open = open, open.language, nil
    elseif open then
      open.text = open.text .. line:sub(open.indent + 1) .. "\n"
    elseif line:find "%S" then
      previous = nil
    end
  end
  assert(not open, open and ("the block at line %d is not closed"):format(open.line))
  return found
end

-- `sh` blocks are commands, and a block with `file=NAME` after its language is that file. What the
-- commands at line N print goes to `logs`/N.
local function script(page_blocks, logs)
  local lines = { [[trap 'echo "failed at: $BASH_COMMAND" >&2' ERR]] }
  for _, block in ipairs(page_blocks) do
    local file = block.info:match "%sfile=(.+)"
    if file then
      local path = shell.quote(file)
      lines[#lines + 1] = ([[mkdir -p "$(dirname %s)"]]):format(path)
      lines[#lines + 1] = ("printf %%s %s >%s"):format(shell.quote(block.text), path)
    elseif block.info == "sh" then
      local log = shell.quote(logs .. "/" .. block.line)
      lines[#lines + 1] = ("exec >%s 2>&1\n%s"):format(log, block.text)
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

local function is_output(block)
  return block.language == "output"
    or block.language == "text" and block.straight_after == "sh" and not block.info:find "%sfile="
end

-- The page's block that is fenced as `text NAME`, for a test that runs the command by itself.
function page.block(markdown, name)
  for _, block in ipairs(blocks(markdown)) do
    if block.info:match "^text (%S+)" == name then
      return block.text, block.info:match "%svaries:(.*)"
    end
  end
  error("no block is fenced as: text " .. name)
end

-- Runs the page in `dir`, which is made for it. Gives what is wrong with the page, or nil.
function page.follow(markdown, dir, env)
  local page_blocks, logs = blocks(markdown), dir .. ".logs"
  shell.write(logs .. "/script", script(page_blocks, logs))
  shell.check { "mkdir", dir }
  local result = shell.run {
    "timeout",
    "600",
    "bash",
    "-euo",
    "pipefail",
    logs .. "/script",
    cwd = dir,
    env = env,
  }

  local faults, commands, printed = {}, nil, ""
  for _, block in ipairs(page_blocks) do
    local quoted = block.info:match "%sfrom=(%S+)"
    if quoted then
      local missing = excerpt.missing(block.text, shell.read(project.source .. "/" .. quoted))
      if missing then
        local fault = "the block at line %d shows\n%s\nbut %s does not have that there"
        faults[#faults + 1] = fault:format(block.line, missing, quoted)
      end
    elseif block.info == "sh" then
      local ran, log = pcall(shell.read, logs .. "/" .. block.line)
      if not ran then
        break
      end
      commands, printed = block, log
    elseif is_output(block) then
      local missing = excerpt.missing(block.text, printed, block.info:match "%svaries:(.*)")
      if missing then
        local fault = "the block at line %d shows\n%s\nbut the commands printed\n%s"
        faults[#faults + 1] = fault:format(block.line, missing, printed:sub(1, 6000))
      end
    end
  end
  if result.status ~= 0 then
    local where = commands and commands.line or 0
    return ("the block at line %d failed:\n%s%s"):format(where, printed:sub(-4000), result.err)
  end
  return faults[1] and table.concat(faults, "\n")
end

return page

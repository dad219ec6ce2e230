-- Turns a page of the manual into the shell script that a reader would type.
local shell = require "support.shell"

local page = {}

local function blocks(markdown)
  local found, open, number = {}, nil, 0
  for line in markdown:gmatch "([^\n]*)\n?" do
    number = number + 1
    local indent, fence, info = line:match "^( *)(```+)%s*(.-)%s*$"
    if not open and fence then
      open = { line = number, indent = #indent, fence = fence, info = info, text = "" }
    elseif open and fence == open.fence and info == "" then
      found[#found + 1], open = open, nil
    elseif open then
      open.text = open.text .. line:sub(open.indent + 1) .. "\n"
    end
  end
  assert(not open, open and ("the block at line %d is not closed"):format(open.line))
  return found
end

-- `sh` blocks are commands, and a block with `file=NAME` after its language is that file.
function page.script(markdown)
  local script = { [[trap 'echo "the block at line $block failed at: $BASH_COMMAND" >&2' ERR]] }
  for _, block in ipairs(blocks(markdown)) do
    local file = block.info:match "%sfile=(.+)"
    if file then
      local path = shell.quote(file)
      script[#script + 1] = ([[mkdir -p "$(dirname %s)"]]):format(path)
      script[#script + 1] = ("printf %%s %s >%s"):format(shell.quote(block.text), path)
    elseif block.info == "sh" then
      script[#script + 1] = ("block=%d\n%s"):format(block.line, block.text)
    end
  end
  return table.concat(script, "\n") .. "\n"
end

-- Runs the page in `dir`, which is made for it. Gives what shell.run does.
function page.run(markdown, dir, env)
  shell.write(dir .. ".sh", page.script(markdown))
  shell.check { "mkdir", dir }
  return shell.run {
    "timeout",
    "600",
    "bash",
    "-euo",
    "pipefail",
    dir .. ".sh",
    cwd = dir,
    env = env,
  }
end

return page

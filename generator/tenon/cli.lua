-- The tenon-gen command line.
local argparse = require("argparse")
local common = require("tenon.commands.common")
local tenon = require("tenon")

---@class Command
---@field name string
---@field summary string
---@field example string
---@field declare fun(parser: any) adds its arguments to an argparse command
---@field run fun(arguments: table): integer gives the exit status

---@type Command[]
local COMMANDS = {
  (require("tenon.commands.generate")),
  (require("tenon.commands.check")),
  (require("tenon.commands.freeze")),
  (require("tenon.commands.diff")),
  (require("tenon.commands.import")),
  (require("tenon.commands.new_plugin")),
  (require("tenon.commands.module")),
}

---@return any
local function build_parser()
  local parser = argparse("tenon-gen", "Generates headers, shims, layers and stubs from a spec.")
  parser:command_target("command")
  parser:epilog("Exit status: 0 fine, 1 a fault was found in the spec, 2 wrong usage.")
  parser:flag("--version", "Print the version and exit."):action(function()
    print("tenon-gen " .. tenon.VERSION)
    os.exit(0)
  end)
  for _, command in ipairs(COMMANDS) do
    command.declare(
      parser:command(command.name, command.summary):epilog("Example: " .. command.example)
    )
  end
  return parser
end

---@param argv string[]
---@return integer status
return function(argv)
  -- Nearly all that a run allocates is in use until it ends, so frequent collections find little.
  collectgarbage("incremental", 400)
  local parsed, arguments = build_parser():pparse(argv)
  if not parsed then
    io.stderr:write(("tenon-gen: %s\nTry 'tenon-gen --help'.\n"):format(arguments))
    return common.USAGE
  end
  for _, command in ipairs(COMMANDS) do
    if command.name == arguments.command then
      local finished, status =
        xpcall(command.run, os.getenv("TENON_GEN_DEBUG") and debug.traceback or tostring, arguments)
      if finished then
        return status
      end
      local interrupted = tostring(status):find("interrupted!")
      io.stderr:write(
        interrupted and "tenon-gen: interrupted\n"
          or ("tenon-gen: internal error: %s\n"):format(status)
      )
    end
  end
  return common.FAULT
end

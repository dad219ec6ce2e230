-- assemble.lua FILE.ptx...: prints the kernels as the tables of machine.h.
-- It knows the instructions that nvcc makes of Tenon's kernels, and stops at any other.

local function set(words)
  local members = {}
  for word in words:gmatch "%S+" do
    members[word] = true
  end
  return members
end

local SPECIAL = { ["%tid.x"] = 2, ["%ntid.x"] = 3, ["%ctaid.x"] = 4, ["%nctaid.x"] = 5 }
local PARAMETER, FIRST_FREE = 1, 6
local PLAIN = set [[mov cvt selp add sub neg mul mad div rem min max and or xor not shl shr
  bfe bfi prmt ld st bra ret membar nanosleep]]
local JOINED = set [[mul.hi shf.l shf.r ld.param shfl.down
  setp.eq setp.ne setp.lt setp.le setp.gt setp.ge]]
-- Modifiers that change nothing on this machine. It multiplies in 64 bits, so `wide` is one.
local IDLE = set "global nc volatile to uni sync sys lo wide wrap rn v2 v4"
local NO_OUTPUT = set "ST NANOSLEEP"

local function new_kernel(name)
  return {
    name = name,
    most_threads = 1024,
    numbers = {},
    registers = FIRST_FREE,
    constants = {},
    labels = {},
    code = {},
  }
end

-- A constant's number is negative until the registers have been counted.
local function number_of(kernel, operand)
  local number = SPECIAL[operand] or kernel.numbers[operand]
  if number then
    return number
  elseif operand == kernel.parameter then
    return PARAMETER
  end
  local value = math.tointeger(tonumber((operand:gsub("^0[fd]", "0x"):gsub("U$", ""))))
  if value then
    table.insert(kernel.constants, value)
    number = -#kernel.constants
  else
    assert(operand:match "^%%?%a+%d*$" and not operand:match "id$", "unknown operand " .. operand)
    number, kernel.registers = kernel.registers, kernel.registers + 1
  end
  kernel.numbers[operand] = number
  return number
end

local function numbers_of(kernel, operands)
  local numbers = {}
  for operand in operands:gmatch "[^%s,{}|]+" do
    table.insert(numbers, number_of(kernel, operand))
  end
  return numbers
end

-- The opcode, and the type of the operands: the last that is named.
local function decode(mnemonic)
  local base = mnemonic:match "^%w+"
  local opcode, kind, bits = base == "cvta" and "mov" or base, "u", 64
  for modifier in mnemonic:gmatch "%.(%w+)" do
    local letter, width = modifier:match "^([bsuf])(%d+)$"
    assert(letter ~= "f" or base ~= "cvt", "unknown instruction " .. mnemonic)
    if letter then
      local copies = base == "mov" or base == "selp" or base == "ld" or base == "st"
      kind, bits = (letter == "b" or letter == "f" and copies) and "u" or letter, tonumber(width)
    elseif modifier ~= "pred" and not IDLE[modifier] then
      opcode = opcode .. "." .. modifier
    end
  end
  assert(PLAIN[opcode] or JOINED[opcode], "unknown instruction " .. mnemonic)
  return { opcode = opcode:gsub("%.", "_"):upper(), kind = kind, bits = bits }
end

local function add_instruction(kernel, statement)
  local negated, guard, rest = statement:match "^@(!?)(%S+)%s+(.*)"
  local mnemonic, operands = (rest or statement):match "^(%S+)%s*(.*)"
  local instruction = decode(mnemonic)
  instruction.guard = guard and number_of(kernel, guard) or 0
  instruction.negated = negated == "!"
  instruction.outputs, instruction.inputs = {}, {}
  table.insert(kernel.code, instruction)

  if instruction.opcode == "BRA" then
    instruction.label = operands
    return
  elseif instruction.opcode == "MOV" and operands:find "{" then
    instruction.opcode = operands:find "^{" and "UNPACK" or "PACK"
  end
  operands = operands:gsub("%[([^]+]+)%+?(%-?%d*)%]", function(base, offset)
    instruction.offset = tonumber(offset)
    return base
  end)
  local first = operands:match "^%b{}" or operands:match "^[^,]*"
  local outputs = NO_OUTPUT[instruction.opcode] and "" or first
  instruction.outputs = numbers_of(kernel, outputs)
  instruction.inputs = numbers_of(kernel, operands:sub(#outputs + 1))
end

local function read_line(kernels, line)
  local kernel = kernels[#kernels]
  local entry = line:match "^%.visible %.entry ([%w_]+)"
  if entry then
    table.insert(kernels, new_kernel(entry))
  elseif line:match "^%.param" then
    assert(not kernel.parameter, "a second parameter")
    kernel.parameter, kernel.parameter_size = line:match "([%w_]+)%[(%d+)%]"
  elseif line:match "^%.maxntid" then
    kernel.most_threads = tonumber(line:match "%d+")
  elseif line:match "^%.local" or line:match "^%.shared" or line:match "^%.func" then
    error("only registers and global memory are known", 0)
  elseif line:match ":$" then
    kernel.labels[line:sub(1, -2)] = #kernel.code
  else
    for statement in line:gmatch "([^;]+);" do
      statement = statement:match "^[%s{]*(.*)"
      if not statement:match "^%." then
        add_instruction(kernel, statement)
      end
    end
  end
end

local function write_kernel(kernel)
  local function list(numbers)
    local texts = { 0 }
    for i, number in ipairs(numbers) do
      texts[i] = number < 0 and kernel.registers - number - 1 or number
    end
    return table.concat(texts, ", ")
  end
  print(("static const uint64_t %s_constants[] = {"):format(kernel.name))
  for _, value in ipairs(kernel.constants) do
    print(("    %#x,"):format(value))
  end
  print "    0};"
  print(("static const instruction_t %s_code[] = {"):format(kernel.name))
  for _, i in ipairs(kernel.code) do
    local number = i.label and assert(kernel.labels[i.label], i.label) or i.offset or 0
    local head = ("%s, '%s', %d, %s, %d"):format(i.opcode, i.kind, i.bits, i.negated, i.guard)
    print(("    {%s, {%s}, {%s}, %d},"):format(head, list(i.outputs), list(i.inputs), number))
  end
  print "};"
end

local kernels = {}
for _, path in ipairs(arg) do
  local number = 0
  for line in io.lines(path) do
    number = number + 1
    local ok, problem = pcall(read_line, kernels, (line:gsub("//.*", ""):match "^%s*(.-)%s*$"))
    if not ok then
      io.stderr:write(("%s:%d: %s\n"):format(path, number, problem))
      os.exit(1)
    end
  end
end

print '#include "tests/stand_in/machine.h"'
for _, kernel in ipairs(kernels) do
  write_kernel(kernel)
end
print "const program_t *const programs = (const program_t[]){"
for _, k in ipairs(kernels) do
  local sizes = ("%d, %d, %d, %d"):format(
    k.parameter_size,
    k.most_threads,
    k.registers,
    #k.constants
  )
  print(('    {"%s", %s, %s_constants, %s_code},'):format(k.name, sizes, k.name, k.name))
end
print "    {0}};"

-- Spots the C conventions that a declaration may follow without showing it: a count beside a
-- pointer, a struct that runs on past its end, a struct that holds its own size. Nothing here
-- decides a conversion. What it spots becomes a question that the spec has to answer.
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local conventions = {}

local COUNTS =
  lists.word_set [[n num number nelem nelems nelts count cnt cap capacity many qty quantity
  argc entries elements items room]]
-- As an input these may be a count. As an output they are more often a result of their own.
local BOUNDS = lists.word_set "amount batch limit total"
local SIZES = lists.word_set "size sz len length bytes cb"
local NEVER_COUNTS =
  lists.word_set [[addr address channel cmd comm deadline dev device fd flag flags force
  handle id idx index key kind lane level mask mode ms off offset op peer pid pos port priority rank
  from seed start stream tag timeout to type value verbose version wait which]]
local SEQUENCES = lists.word_set "arr array batch buf buffer iov list table vec vector"
-- Plurals that name one thing.
local COLLECTIVES =
  lists.word_set [[args attributes attrs callbacks capabilities caps flags hints limits
  ops options opts parameters params properties props settings statistics stats]]
-- Plurals that name several numbers, where `bytes` or `lanes` would be one.
local NUMBERS =
  lists.word_set [[addresses addrs counts dims fds handles ids indexes indices keys lengths
  lens offsets sizes strides tags vals values]]
local BUFFERS =
  lists.word_set "addr buf buff buffer bytes data dest dst mem msg payload ptr src text"
-- Names that tell nothing of how many there are.
local VAGUE = lists.word_set "arg data dest dst in input out output result src"
local BYTES =
  lists.word_set [[addr blob buf buffer bytes cookie data digest guid handle hash id internal mac
  nonce opaque payload raw reserved uuid]]
local TEXTS =
  lists.word_set [[comment desc description dir error file filename host hostname label message
  model msg name path reason str string text title uri url vendor version]]
local OWN_SIZE =
  lists.word_set [[argsz blength cb cbsize cbstruct dwsize lstructsize mysize nsize ownsize selfsize
  sizeof thissize]]
local PLAIN_SIZE = lists.word_set "abisize size sz totalsize"
local OWN_VERSION = lists.word_set "abi abiversion apiversion dwversion iversion ver version"
local HEADINGS = lists.word_set "abi magic stype type ver version"
local SIGNALS =
  lists.word_set "abort cancel clock counter done enabled flag quit running state stop"
local PREDICATES = lists.word_set "can has is supports"
local TRANSFERS = lists.word_set "poll pread pwrite read readv receive recv send write writev"
local LINKS = lists.word_set "chain ext extension extensions next"
local ENDS = lists.word_set "end last limit stop"
local ELEMENTS = lists.word_set "elem element entry item member record struct"
local CONTENTS = lists.word_set "args config desc event info param params val value"

---`numSegs` and `num_segs` both give "num" and "segs".
---@param name string
---@return string[]
local function words_of(name)
  local words = {}
  for word in name:gsub("(%l)(%u)", "%1_%2"):lower():gmatch("%l+") do
    table.insert(words, word)
  end
  return words
end

---@param name string
---@param set table<string, boolean>
---@param ... string patterns for words that are not in the set
---@return boolean
local function has_word(name, set, ...)
  for _, word in ipairs(words_of(name)) do
    local found = set[word]
    for _, pattern in ipairs { ... } do
      found = found or word:find(pattern) ~= nil
    end
    if found then
      return true
    end
  end
  return false
end

---@param name string
---@return boolean
local function is_count(name)
  return has_word(name, COUNTS, "^n[^aeiou]", "^n%l%l+s$", "^num", "^max", "cnt$", "count$")
end

---@param name string
---@return boolean
function conventions.is_size(name)
  return has_word(name, SIZES, "len$", "size$", "sz$")
end

---Whether an array of `char` may hold more after a zero, as text does not.
---@param name string
---@return boolean
function conventions.is_bytes(name)
  return has_word(name, BYTES)
end

---@param name string of an array of `char`
---@return boolean
function conventions.is_text(name)
  return TEXTS[table.remove(words_of(name))] or has_word(name, {}, "name$", "path$")
end

---Whether a `void *` is named as a buffer is, and not as a handle.
---@param name string
---@return boolean
function conventions.is_buffer(name)
  return has_word(name, {}, "^buf", "^dst$", "^dest$", "^out$", "^output$")
end

---@param name string
---@return boolean
local function is_plural(name)
  local last = table.remove(words_of(name)) or ""
  return SEQUENCES[last] or last:find("%l[^isu]s$") ~= nil and not COLLECTIVES[last]
end

---Whether a pointer is named as an array is, such as one that ends in a sentinel. `attrs_t *attrs`
---is one struct, and `attr_t *attrs` is several.
---@param pointer Parameter
---@return boolean
function conventions.is_array(pointer)
  local last = table.remove(words_of(pointer.name)) or ""
  local struct = types.struct(types.pointee(pointer.type) --[[@as CType]])
  if not struct then
    return NUMBERS[last] or SEQUENCES[last] or false
  end
  local type_words, stem = words_of(struct.lineage.name), last:sub(1, 3)
  if lists.set(type_words)[last] then
    return false
  end
  for _, word in ipairs(COLLECTIVES[last] and type_words or {}) do
    if word:sub(1, 3) == stem then
      return not word:find("s$")
    end
  end
  return is_plural(pointer.name)
end

---Whether a number counts the bytes of the parameter before it, as in `read(fd, buf, n)`.
---@param params Parameter[]
---@param index integer the number's
---@return boolean
local function follows_buffer(params, index)
  local before = params[index - 1]
  local element = before and types.pointee(before.type)
  if not element then
    return false
  elseif has_word(before.name, BUFFERS) or #before.name == 1 then
    return types.class(element) == "void" or (types.strip(element).entity or {}).size == 1
  end
  return types.is_char(element) and conventions.is_size(params[index].name)
end

---A pointer to an integer with a name in the singular, as in `bound(int size, int *most)`, is an
---array only if a number follows it, or if a count has nothing else to count.
---@param params Parameter[]
---@param index integer of the number
---@param place integer of the pointer
---@return boolean
local function is_lone_integer(params, index, place)
  local pointer, number = params[place], params[index]
  local is_taken = not is_count(number.name)
  for _, param in ipairs(params) do
    is_taken = is_taken or param.length == number.name
  end
  return is_taken
    and types.is_integer(types.pointee(pointer.type) --[[@as CType]])
    and not (is_plural(pointer.name) or has_word(pointer.name, VAGUE))
    and not (index == place + 1 and not types.pointee(number.type))
end

---@param params Parameter[]
---@param index integer of the number
---@param place integer of the pointer
---@return boolean
local function may_count(params, index, place)
  local name, type = params[index].name, params[index].type
  local plural, adjacent = is_plural(params[place].name), math.abs(index - place) == 1
  local struct = types.struct(types.pointee(type) or type)
  local has_count, has_elements = false, false
  for _, field in ipairs(struct and struct.members or {}) do
    has_count = has_count or types.is_integer(field.type) and is_count(field.name)
    has_elements = has_elements or (types.pointee(field.type) or types.strip(field.type).of) ~= nil
  end
  local is_same = struct
    and struct == types.struct(types.pointee(params[place].type) --[[@as CType]])
  if has_count and (plural or types.pointee(type) and not (has_elements or is_same)) then
    return true
  elseif types.class(types.pointee(type) or type) ~= "integer" then
    return false
  elseif follows_buffer(params, index) and not plural or is_lone_integer(params, index, place) then
    return false
  elseif is_count(name) or conventions.is_size(name) then
    return plural or adjacent or is_count(name)
  elseif has_word(name, BOUNDS) then
    return plural or adjacent and not types.pointee(type)
  end
  local is_to_struct = types.struct(types.pointee(params[place].type) --[[@as CType]]) ~= nil
  local suggestive = plural
    or type.name == "size_t"
    or name:find("^arg%d+$") ~= nil
    or is_to_struct
      and (index > place or name:find("^[ckm]$") ~= nil or params[place].flow == "in")
  return adjacent and suggestive and not types.pointee(type) and not has_word(name, NEVER_COUNTS)
end

---The parameter that may count the elements of `pointer`.
---@param slot Member
---@param pointer Parameter
---@return Parameter?
function conventions.count_beside(slot, pointer)
  local name, place = pointer.name, nil
  if
    types.is_integer(types.pointee(pointer.type) --[[@as CType]])
  then
    local is_tally = is_count(name) or conventions.is_size(name) or has_word(name, BOUNDS)
    if is_tally and (name:find("^n") or not is_plural(name)) then
      return nil
    end
  end
  for i, param in ipairs(slot.params) do
    place = param == pointer and i or place
  end
  for i, param in ipairs(slot.params) do
    if i ~= place and may_count(slot.params, i, place) then
      return param
    end
  end
end

---The pointer that may end the array that `pointer` starts, as in `sort(begin, end)`.
---@param slot Member
---@param pointer Parameter
---@return Parameter?
function conventions.end_beside(slot, pointer)
  local function element(param)
    return types.identity(types.unqualified(types.pointee(param.type) --[[@as CType]]))
  end
  for i, param in ipairs(slot.params) do
    local is_next = slot.params[i - 1] == pointer and types.pointee(param.type)
    if is_next and has_word(param.name, ENDS) and element(param) == element(pointer) then
      return param
    end
  end
end

---The parameter that measures in bytes what `pointer` leads to, or one element of it.
---@param slot Member
---@param pointer Parameter
---@return Parameter?
function conventions.bytes_beside(slot, pointer)
  local own = table.concat(words_of(pointer.name))
  for _, param in ipairs(slot.params) do
    local name = table.concat(words_of(param.name))
    local owner = name:match("^(.+)size$") or name:match("^(.+)sz$") or name:match("^(.+)len%l*$")
    owner = owner or name:match("^cb(.+)$") or name:match("^sizeof(.+)$")
    local in_bytes
    if pointer.length and pointer.length:find("^%*? ?" .. param.name .. "$") then
      in_bytes = name:find("byte")
    else
      in_bytes = owner == own or ELEMENTS[owner] or pointer.length and name:find("stride$")
    end
    if in_bytes and types.is_integer(types.pointee(param.type) or param.type) then
      return param
    end
  end
end

---The names that can follow `->`, which include those inside anonymous members.
---@param struct Struct
---@return table<string, boolean>
function conventions.field_names(struct)
  local names = {}
  for _, member in ipairs(struct.members or {}) do
    lists.extend(names, member.anonymous and types.inner_names(member.type) or { member.name })
  end
  return lists.set(names)
end

---Whether a number that the plugin keeps a pointer to is likely to change meanwhile.
---@param pointer Parameter
---@return boolean
function conventions.is_watched(pointer)
  local element = types.pointee(pointer.type) --[[@as CType]]
  return types.is_integer(element)
    and not pointer.length
    and (not types.strip(element).const or has_word(pointer.name, SIGNALS))
end

---The array that ends a struct, if it is declared as `data[1]` or `data[]`.
---@param type CType
---@return Member? tail
---@return boolean? nested whether it ends a member that ends the struct
function conventions.tail(type)
  local struct = types.struct(type)
  local fields = struct and struct.members
    or types.strip(type).keyword == "struct" and types.strip(type).fields
  local last = fields and fields[#fields]
  if not last then
    return nil
  elseif types.class(last.type) ~= "array" then
    return conventions.tail(last.type), true
  end
  return (types.strip(last.type).count or 1) == 1 and not (last.origin or last).single and last
    or nil,
    false
end

---@param struct Struct
---@param index integer
---@return boolean|"maybe"
local function may_be_own_size(struct, index)
  local field, before, after =
    struct.members[index], struct.members[index - 1], struct.members[index + 1]
  local name = table.concat(words_of(field.name))
  local owner = name:match("^(.+)size$") or name:match("^(.+)sz$") or name:match("^(.+)len%l*$")
  owner = owner or name:match("^sizeof(.+)$") or name:match("^size(struct)$")
  if OWN_SIZE[name] or owner and owner:find("struct") then
    return true
  elseif before and not (index == 2 and has_word(before.name, HEADINGS, "version$")) then
    return false
  elseif after and has_word(after.name, BUFFERS) and not types.is_integer(after.type) then
    return false
  end
  -- A `length` is more often that of some data, unless a header's other field is next to it.
  local is_in_header = before or after and has_word(after.name, HEADINGS)
  local is_plain = PLAIN_SIZE[name] or SIZES[name] and is_in_header
  return lists.set(words_of(struct.lineage.name))[owner] or is_plain and "maybe"
end

---The field that may hold the size of the struct itself.
---@param struct Struct
---@return Member? field
---@return boolean? is_vague it is called just `size`, as that of any data could be
function conventions.own_size(struct)
  local counters = lists.set(lists.map(struct.members, function(field)
    return field.length
  end))
  for i, field in ipairs(struct.members) do
    local is_free = types.class(field.type) == "integer" and not counters[field.name]
    local verdict = is_free and may_be_own_size(struct, i)
    if verdict then
      return field, verdict == "maybe"
    end
  end
end

---The field that may hold the size of the struct from inside the header that it starts with.
---@param struct Struct
---@return Member? header
---@return Member? field
function conventions.size_in_header(struct)
  local first = struct.members[1]
  local header = first and types.struct(first.type)
  if header and header.lineage.size_member ~= false then
    local field = conventions.own_size(header) or select(2, conventions.size_in_header(header))
    local is_header = has_word(first.name, {}, "^h$", "^hdr", "^head", "^base$", "^common$")
    return first, (is_header or not header.lineage.size_member) and field or nil
  end
end

---The field that may hold the version of the struct itself.
---@param struct Struct
---@return Member?
function conventions.own_version(struct)
  for i, field in ipairs(struct.members) do
    local name = table.concat(words_of(field.name))
    if
      types.is_integer(field.type) and (name:find("^structver") or i <= 2 and OWN_VERSION[name])
    then
      return field
    end
  end
end

---What a slot's result may be, where it has the type of a status and no output gives its answer.
---@param slot Member
---@return "truth"|"count"|nil
function conventions.answer(slot)
  for _, param in ipairs(slot.params) do
    local element = param.flow ~= "in" and types.pointee(param.type)
    local is_tally = is_count(param.name) or conventions.is_size(param.name)
    if element and (types.class(element) == "bool" or types.is_integer(element) and is_tally) then
      return nil
    end
  end
  local words = words_of(slot.name)
  local first, last = words[1], words[#words] or ""
  local is_tally = first ~= "set" and (first == "num" or COUNTS[last] or SIZES[last])
  return PREDICATES[first] and "truth" or (is_tally or TRANSFERS[last]) and "count" or nil
end

---Whether a name is that of data, and not of a handle.
---@param name string
---@return boolean
local function is_contents(name)
  return has_word(name, BUFFERS) or has_word(name, VAGUE) or has_word(name, CONTENTS)
end

---@param type CType
---@return boolean
local function is_untyped(type)
  local element = types.pointee(type)
  return element ~= nil and (types.class(element) == "void" or is_untyped(element))
end

---The `void *` that may lead to any struct, as in `ioctl(fd, command, arg)`.
---@param slot Member
---@return Parameter?
function conventions.any_struct(slot)
  for i, param in ipairs(slot.params) do
    local follows_number = i > 1 and types.is_integer(slot.params[i - 1].type)
    if is_untyped(param.type) and (follows_number or is_contents(param.name)) then
      return param
    end
  end
end

---The same for a field, such as the `next` that chains a struct to its extensions.
---@param struct Struct
---@return Member?
function conventions.any_struct_in(struct)
  for _, field in ipairs(struct.members or {}) do
    if is_untyped(field.type) and (is_contents(field.name) or has_word(field.name, LINKS)) then
      return field
    end
  end
end

return conventions

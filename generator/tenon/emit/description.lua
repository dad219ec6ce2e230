-- Writes a family's description, as runtime/layer/description.h defines it: constant tables for the
-- layer and the `tenon` command, and the text that a trace carries in their place.
local lists = require("tenon.lists")
local text = require("tenon.emit.text")

-- Traces store these numbers. A test holds them to the enums of description.h.
-- stylua: ignore start
local FORMS = {
  VOID = 0, SIGNED = 1, UNSIGNED = 2, BOOL = 3, CHAR = 4, FLOAT = 5, POINTER = 6, ENUM = 7,
  STRUCT = 8,
}
local ROLE_BITS = {
  READ = 0, WRITTEN = 1, GUESSED = 2, CHECKED = 3, USES = 4, CREATES = 5, CLOSES = 6, POLLED = 7,
  DONE = 8, RETRY = 9, BYTES = 10, SENDS = 11, RECEIVES = 12, OFFERS = 13, JOINS = 14,
}
-- stylua: ignore end
local TRAIT_BITS = { HAS_OK = 0, HAS_BUSY = 1, POLL = 2, CALLBACK = 3 }

local emit = { FORMS = FORMS, ROLE_BITS = ROLE_BITS, TRAIT_BITS = TRAIT_BITS }

-- As tables

---Designated initialisers for those of the names that have a value.
---@param names string[]
---@param values table<string, any>
---@return string[]
local function initialisers(names, values)
  return lists.map(names, function(name)
    return values[name] and (".%s = %s"):format(name, values[name]) or nil
  end)
end

---@param flags string[]
---@return string?
local function bit_set(flags)
  return flags[1] and "TENON_" .. table.concat(flags, " | TENON_")
end

---@param type? DescribedType
---@return string?
local function address_of(type)
  return type and ("&tenon_types[%s]"):format(emit.type_name(type))
end

---@param type DescribedType
---@return string
function emit.type_name(type)
  return ("type_%d_%s"):format(type.number, (type.name:gsub("[^%w_]+", "_")))
end

---@param site DescribedSite
---@return string
function emit.site_name(site)
  return "site_" .. site.label
end

---@param out Writer
---@param names string[]
local function write_enum(out, names)
  out:blank()
  out:open("enum {")
  out:line(table.concat(names, ",\n") .. ",")
  out:close("};")
end

local ITEM = {
  "type",
  "size",
  "is_hidden",
  "is_followed",
  "is_arm",
  "when_count",
  "when",
  "tag_in",
  "is_string",
  "length_in",
  "initial",
  "was",
}

---@param out Writer
---@param list DescribedType[]
local function write_types(out, list)
  write_enum(out, lists.map(list, emit.type_name))
  out:blank()
  out:open("static const tenon_type_t tenon_types[%d] = {", #list)
  for _, type in ipairs(list) do
    local head = ("[%s] = {TENON_%s, %d"):format(emit.type_name(type), type.form, type.size)
    if type.items[1] then
      out:open("%s, .item_count = %d, .items = (const tenon_item_t[]){", head, #type.items)
      for _, item in ipairs(type.items) do
        ---@type table<string, any>
        local values = lists.copy(item, { type = address_of(item.type) })
        values.was = item.was and text.c_string(item.was)
        if item.when then
          values.is_arm, values.when_count = true, #item.when
          values.when = item.when[1]
            and ("(const int64_t[]){%s}"):format(table.concat(item.when, ", "))
        end
        local rest = initialisers(ITEM, values)
        out:list(
          "{",
          lists.extend({ text.c_string(item.name), ".value = " .. item.value }, rest),
          "},"
        )
      end
      out:close("}},")
    else
      out:line("%s, .item_count = 0},", head)
    end
  end
  out:close("};")
end

local PARAM = { "type", "target", "roles", "kinds", "length", "length_in", "tag_in" }

---@param out Writer
---@param params DescribedParam[]
local function write_params(out, params)
  out:open(".param_count = %d, .params = (const tenon_param_t[]){", #params)
  for _, param in ipairs(params) do
    ---@type table<string, any>
    local values = lists.copy(param, { type = address_of(param.type) })
    values.target, values.roles = address_of(param.target), bit_set(param.roles)
    values.kinds = param.kinds and ("0x%x"):format(param.kinds)
    out:list("{", lists.extend({ text.c_string(param.name) }, initialisers(PARAM, values)), "},")
  end
  out:close("},")
end

---@param out Writer
---@param events Event[]
local function write_events(out, events)
  out:open(".event_count = %d, .events = (const tenon_event_t[]){", #events)
  for _, event in ipairs(events) do
    local given = event.attributes
    local values =
      { kind = "TENON_" .. event.kind:upper(), is_early = given.early, when = event.when }
    values.send = given.send and text.c_string(given.send)
    values.type_prefix = given.type_prefix and text.c_string(given.type_prefix)
    out:open("{")
    out:list("", initialisers({ "kind", "is_early", "when", "send", "type_prefix" }, values), ",")
    for _, fact in ipairs(lists.keys(event.places)) do
      local place = event.places[fact]
      local format = ".%s = {%s, %d, %s, %d},"
      out:line(
        format,
        fact,
        address_of(place.as),
        place.param,
        place.offset ~= nil,
        place.offset or 0
      )
    end
    out:close("},")
  end
  out:close("},")
end

---@param out Writer
---@param shortcuts Shortcuts
local function write_shortcuts(out, shortcuts)
  local fields = lists.map(lists.keys(shortcuts.sets), function(name)
    local bits = 0
    for _, index in ipairs(shortcuts.sets[name]) do
      bits = bits | 1 << index
    end
    return bits ~= 0 and (".%s = 0x%x"):format(name, bits) or nil
  end)
  lists.extend(fields, initialisers({ "can_retry" }, shortcuts))
  if fields[1] then
    out:list("", fields, ",")
  end
  local baits = lists.map(shortcuts.baits, function(bait)
    local numbers =
      { bait.param, bait.size, tostring(bait.is_pointer), bait.offset, bait.struct_size }
    return ("{%s}"):format(table.concat(numbers, ", "))
  end)
  if baits[1] then
    out:list((".bait_count = %d, .baits = {"):format(#baits), baits, "},")
  end
end

---@param out Writer
---@param sites DescribedSite[]
local function write_sites(out, sites)
  write_enum(out, lists.map(sites, emit.site_name))
  out:blank()
  out:open("static const tenon_site_t tenon_sites[] = {")
  for _, site in ipairs(sites) do
    local name = emit.site_name(site)
    local values = { name = text.c_string(site.name), number = name, traits = bit_set(site.traits) }
    values.ok, values.busy = site.ok ~= "0" and site.ok, site.busy ~= "0" and site.busy
    out:open("{")
    out:list("", initialisers({ "name", "number", "traits", "ok", "busy" }, values), ",")
    write_params(out, site.params)
    write_shortcuts(out, site.shortcuts)
    if site.events[1] then
      write_events(out, site.events)
    end
    out:close("},")
  end
  out:close("};")
end

---@param out Writer
---@param kinds ObjectKind[]
local function write_kinds(out, kinds)
  out:blank()
  out:open("static const tenon_kind_t tenon_kinds[] = {")
  for _, kind in ipairs(kinds) do
    local values = { name = text.c_string(kind.name), is_request = kind.is_request }
    values.is_loose, values.is_lasting, values.cancels = kind.loose, kind.lasting, kind.cancels
    local fields = { "name", "is_request", "is_loose", "is_lasting", "cancels" }
    out:list("{", initialisers(fields, values), "},")
  end
  out:close("};")
end

-- As text. The generator writes its own JSON, so that a build needs no library for it.

---@param value? string
---@return string
local function quote(value)
  local escaped = value
    and value:gsub('[%c"\\%%\x80-\xff]', function(byte)
      return ("\\u%04x"):format(byte:byte())
    end)
  return escaped and '"' .. escaped .. '"' or "null"
end

---@param flags string[]
---@param bits table<string, integer>
---@return integer
local function mask(flags, bits)
  local sum = 0
  for _, flag in ipairs(flags) do
    sum = sum | 1 << bits[flag]
  end
  return sum
end

---@param type? DescribedType
---@return integer
local function number_of(type)
  return type and type.number or -1
end

---@generic T
---@param list T[]
---@param transform fun(item: T): string
---@param before? string each element
---@return string
local function array(list, transform, before)
  before = before or ""
  return ("[%s%s]"):format(before, table.concat(lists.map(list, transform), "," .. before))
end

---@param type DescribedType
---@return string
local function type_text(type)
  local items = array(type.items, function(item)
    local fields = { quote(item.name), item.value, number_of(item.type), item.size or 0 }
    if item.is_hidden or item.is_followed or item.when or item.tag_in then
      local when = item.when and array(item.when, tostring) or "null"
      local flags = ("%s,%s"):format(item.is_hidden or false, item.is_followed or false)
      lists.extend(fields, { flags, item.tag_in or 0, when })
    end
    return ("[%s]"):format(table.concat(fields, ","))
  end, "\n")
  return ('{"form":%d,"size":%d,"items":%s}'):format(FORMS[type.form], type.size, items)
end

---@param param DescribedParam
---@return string
local function param_text(param)
  return ("[%s,%d,%d,%d,%d,%d,%d%s]"):format(
    quote(param.name),
    number_of(param.type),
    number_of(param.target),
    mask(param.roles, ROLE_BITS),
    param.kinds or 0,
    param.length or 0,
    param.length_in or 0,
    param.tag_in and "," .. param.tag_in or ""
  )
end

---@param family Family
---@param site DescribedSite
---@return string
local function site_text(family, site)
  return ('{"name":%s,"traits":%d,"ok":%s,"busy":%d,"params":%s}'):format(
    quote(site.name),
    mask(site.traits, TRAIT_BITS),
    lists.set(site.traits).HAS_OK and "%1$lld" or "0",
    family.scope:evaluate(site.busy),
    array(site.params, param_text, "\n")
  )
end

---@param version Version
---@return string
local function version_text(version)
  local symbol, first = quote(version.symbol or version.fallback), quote(version.first_host)
  local format = '{"number":%d,"symbol":%s,"first_host":%s,"last_host":%s}'
  return format:format(version.number, symbol, first, quote(version.last_host))
end

---The lines of the JSON, filled, as C strings.
---@param description Description
---@return string[]
local function text_of(description)
  local family = description.family
  local json = ('{"family":%s,"versions":%s,"kinds":%s,"types":%s,"sites":%s}'):format(
    quote(family.name),
    array(family.versions, version_text, "\n"),
    array(family.contract.kinds, function(kind)
      return ('{"name":%s,"request":%s}'):format(quote(kind.name), kind.is_request)
    end, "\n"),
    array(description.types.list, type_text, "\n"),
    array(description.sites, function(site)
      return site_text(family, site)
    end, "\n")
  )
  local lines = { "" }
  for piece in json:gmatch("[^\n]+") do
    local literal = text.c_string(piece):sub(2, -2)
    if #lines[#lines] + #literal > 92 then
      table.insert(lines, "")
    end
    lines[#lines] = lines[#lines] .. literal
  end
  return lines
end

---Defines `tenon_description`, and `tenon_sites` with an enumerator for each.
---@param out Writer
---@param description Description
function emit.write(out, description)
  local family, kinds = description.family, description.family.contract.kinds
  local fields = { ('.family = "%s"'):format(family.name), ".text = tenon_description_text" }
  ---@type any[]
  local parts = {
    { "type", description.types.list, write_types },
    { "site", description.sites, write_sites },
    { "kind", kinds, write_kinds },
  }
  for _, part in ipairs(parts) do
    local word, list, write = table.unpack(part)
    if list[1] then
      write(out, list)
      table.insert(fields, (".%ss = tenon_%ss"):format(word, word))
      table.insert(fields, (".%s_count = %d"):format(word, #list))
    end
  end
  if description.result then
    lists.extend(
      fields,
      { ".result = " .. address_of(description.result), ".ok = " .. description.ok }
    )
  end
  out:blank()
  out:line('#pragma GCC diagnostic ignored "-Woverlength-strings"')
  out:open("static const char tenon_description_text[] =")
  out:line('"%s";', table.concat(text_of(description), '"\n"'))
  out:close(false)
  out:blank()
  out:list("static const tenon_description_t tenon_description = {", fields, "};")
end

return emit

---@meta
-- The words of family.lua and v<N>.lua, for lua-language-server. docs/language.md has their rules.

---A C expression. `{N}` stands for the version, and in a slot it can use the parameters.
---@alias tenon.Expression string

---What a call does when the other side has no such slot.
---@alias tenon.Missing
---| "null" # the slot is NULL
---| "unsupported" # it returns the family's `unsupported`
---| "succeed" # it does nothing, and returns `ok`

---@class tenon.Adapter
---@field [1] string a function in this version's v<N>.c
---@field needs? string[] the slot is NULL unless the plugin has all of these
---@field when? string the adapter applies only if the plugin has this slot

---@class tenon.Result
---@field type string the C type that most slots return
---@field ok tenon.Expression success
---@field unsupported? tenon.Expression for a call that the other side cannot serve
---@field out_of_range? tenon.Expression for a value that does not fit the other side's type

---@class tenon.Family
---@field doc? string
---@field host? string the program that loads such plugins
---@field files? table<string, string> the stem of each file name that hosts open, and who opens it
---@field variable? string set to X, it makes hosts open STEM-X.so in place of STEM.so
---@field table string the table's C type, such as "store_v{N}_t"
---@field tag? string its struct tag, if `table` is a typedef name
---@field symbol? string the variable that hosts look up, such as "storePlugin_v{N}"
---@field entry? string or else the function that they call, as a C declaration
---@field also? string[] other names that a library may give its one symbol
---@field size_member? string the member of the table that holds its size
---@field version_member? string the member of the table that holds its version
---@field shows_version? false hosts are told a plugin's version, which its table cannot show
---@field append_only? false a later version may change what the table has, so refuse newer plugins
---@field required? boolean what `required` is for a slot that does not say
---@field imports? string[] families whose types this one uses
---@field branch? string the family whose table is this one's first version
---@field result? tenon.Result

---Names the interface, and says how a host finds its table. It goes in family.lua.
---@param name string
---@return fun(attributes: tenon.Family)
function family(name) end

---@class tenon.Losses
---@field up? string with an older plugin under this version's host
---@field down? string with this version's plugin under an older host

---@class tenon.Version
---@field doc? string
---@field first_host? string the first release of the host that loads it
---@field last_host? string the last
---@field table? string this version's own name for the table's type
---@field symbol? string|false its own symbol; false if no host looks for one
---@field fallback? string the symbol that Tenon's loader tries next
---@field release? string a function in v<N>.c that frees what the adapters keep
---@field loses? tenon.Losses losses that only prose can tell

---Describes the version that this file declares.
---@param attributes tenon.Version
function version(attributes) end

---@class tenon.Documented
---@field doc? string

---@class tenon.Enum: tenon.Documented
---@field [integer] string "NAME" or "NAME = value"
---@field missing? "unsupported"|"succeed" what a call does that carries a value which the other side lacks
---@field removed? string[] values that this version no longer has

---Declares an enum, or in a later version adds values to it.
---@param name string
---@return fun(values: tenon.Enum)
function enum(name) end

---Declares a macro for all versions.
---@param definition string "NAME = value"
---@return fun(attributes: tenon.Documented)
function constant(definition) end

---Declares a type's name for all versions.
---@param declaration string C, such as "void (*log_t)(const char *text)"
---@return fun(attributes: tenon.Documented)
function typedef(declaration) end

---@class tenon.External
---@field include string its header, such as "<time.h>"
---@field like? string a C type of the same size and alignment, so that it can be held by value

---Uses a type that another header defines.
---@param name string
---@return fun(attributes: tenon.External)
function external(name) end

---A choice that is still open. The spec is refused until this line is gone.
---@param text string
function todo(text) end

---C for the end of the header.
---@param text string
function verbatim(text) end

---A `field`, an `arm` or a `remove`, which a struct can hold.
---@alias tenon.Member function

---@class tenon.Record: tenon.Documented
---@field [integer] tenon.Member
---@field tag? string its tag, if its name is a typedef name
---@field chosen_by? string the tag of its arms: its own field, one of the struct that holds it, or a parameter
---@field spare? tenon.Expression bytes that a plugin may use past its end, so that a copy needs them too
---@field size_member? string|false the field that holds the struct's own size; false if none does
---@field version_member? string|false the field that holds the number of its version

---Declares a struct. In a later version it adds, replaces or removes the fields listed.
---@param name string
---@return fun(members: tenon.Record)
function struct(name) end

---Like `struct`, for a union.
---@param name string
---@return fun(members: tenon.Record)
function union(name) end

---@class tenon.Arm: tenon.Documented
---@field [integer] tenon.Member
---@field when? string[] the values of the tag that choose it; a later version lists those that it adds
---@field was? string its earlier name
---@field default? tenon.Expression what it holds for a value that had no such arm in the version before

---One struct in a tagged union. In a later version it adds, replaces or removes the fields listed.
---@param name string
---@return fun(members: tenon.Arm): tenon.Member
function arm(name) end

---@class tenon.Field: tenon.Documented
---@field required? boolean hosts use it unchecked, so it may not be NULL or empty
---@field length? string for an array, the field that counts its elements; "1" if a last `x[1]` is all
---@field after? string|false the member that it follows; false for the first place
---@field was? string its earlier name
---@field default? tenon.Expression what stands in for a new field when the other side is older
---@field strict? boolean an older plugin cannot ignore it: any other value gives `unsupported`
---@field values? string the enum that this integer holds a value of
---@field mask? string the enum, or the constants as "PREFIX*", whose bits this integer holds
---@field when? string[] makes it an arm, which these values of the tag choose
---@field fill? tenon.Expression for an array that changes its size, each element that it gains; "last" repeats one
---@field to_older? tenon.Expression its value for the version before, if its meaning changes
---@field to_newer? tenon.Expression its value for this version, from the version before

---A member of a struct, or at the top level a data member of the table.
---@param declaration string C, such as "const char *name"
---@return fun(attributes: tenon.Field): tenon.Member
function field(declaration) end

---@class tenon.Renames
---@field [1]? string the slot's earlier name
---@field [string] string a parameter's earlier name, under its new one

---@class tenon.Slot: tenon.Documented
---@field required? boolean hosts call it unchecked, so it may not be NULL
---@field out? string[] pointer parameters that the plugin writes
---@field inout? string[] pointer parameters that it reads and writes
---@field borrowed? string[] pointers that it reads during the call, and does not keep
---@field kept? string[] pointers that it may go on reading after the call
---@field kept_read_only? string[] outputs that it may go on reading, but writes only during the call
---@field shape? table<string, string> what a pointer really leads to, such as "float[rows][columns]"
---@field values? table<string, string> the enum that each of these integers holds a value of
---@field mask? table<string, string> the enum, or the constants as "PREFIX*", whose bits each holds
---@field length? table<string, tenon.Expression> the number of elements of each array parameter
---@field refresh? boolean the plugin may change its table during this call
---@field failure? tenon.Expression its result for a refusal, if it does not return the family's
---@field stub? "succeed" the stub plugin zeroes the outputs and returns `ok`
---@field after? string|false the member that it follows; false for the first place
---@field was? string|tenon.Renames its earlier name, or those of its parameters
---@field default? table<string, tenon.Expression> what stands in for each new parameter or output
---@field dropped? table<string, tenon.Expression> what an older plugin gets for a parameter that is gone
---@field strict? string[] parameters that cannot be ignored: any other value gives `unsupported`
---@field max? table<string, tenon.Expression> the most that an older plugin is asked for
---@field clear? string[] pointers whose target is zeroed before the plugin is called
---@field never_null? string[] pointers that get zeros, or an idle callback, for an older host's NULL
---@field least_rows? table<string, tenon.Expression> the rows that this version's plugin expects of a shape
---@field fill? table<string, tenon.Expression> what the added rows hold
---@field wait? tenon.Expression the call that polls a new request for an older host, such as "test(request, &done)"
---@field returns? tenon.Expression the result of a success that the plugin does not give
---@field missing? tenon.Missing for a new slot, what it does with an older plugin
---@field up? string|tenon.Adapter C that serves this version's host from an older plugin
---@field down? string|tenon.Adapter C that serves an older host from this version's plugin

---A function pointer in the table. Restated in a later version, it keeps its place, and its
---parameters match by name.
---@param declaration string C, such as "int close(void *store)", or only the name of an earlier slot
---@return fun(attributes: tenon.Slot)
function slot(declaration) end

---@class tenon.Removal: tenon.Documented
---@field missing? tenon.Missing what the slot does for an older host
---@field dropped? tenon.Expression|table<string, tenon.Expression> the field's value there, or the slot's outputs
---@field returns? tenon.Expression the result of `missing = "succeed"`, if it is not the family's
---@field down? string|tenon.Adapter C that serves the slot for an older host

---Takes a slot or a field out.
---@param name string
---@return fun(attributes: tenon.Removal): tenon.Member
function remove(name) end

---@class tenon.Conversion: tenon.Documented
---@field up? tenon.Expression what an older plugin gets
---@field down? tenon.Expression what this version's plugin gets from an older host

---Converts the parameter of this name, in every slot that has it in both versions.
---@param parameter string
---@return fun(attributes: tenon.Conversion)
function convert(parameter) end

---@class tenon.Strings: tenon.Documented
---@field [integer] string "Text" or "Text = number"; they are numbered as an enum's values are
---@field other_number? tenon.Expression the number for any other string
---@field other_string? string the string for any other number

---Converts each field and parameter of this name that changes between a number and a string.
---@param name string
---@return fun(strings: tenon.Strings)
function strings(name) end

---@class tenon.Renumbering: tenon.Documented
---@field [integer] string "OLD = NEW"

---Converts each field and parameter of this name, whose values have other numbers from this version.
---@param name string
---@return fun(pairs: tenon.Renumbering)
function renumber(name) end

---@class tenon.Context: tenon.Documented
---@field opened_by string the slot that gains it as an output
---@field closed_by string the slot that ends one
---@field holds? table<string, tenon.Expression> a parameter that moves to the opener, and its value where there is none

---A parameter that this version adds: one slot makes it, and others take it.
---@param parameter string
---@return fun(attributes: tenon.Context)
function context(parameter) end

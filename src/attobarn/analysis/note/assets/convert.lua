-- Turns job.json into note.typ, or prints what stands in the way. Run by `pandoc lua`.
local common = require "common"
local elements = require "elements"
local references = require "references"
local tex = require "tex"
local problem, raw, stringify = common.problem, common.raw, pandoc.utils.stringify

local MAX_PROBLEMS = 15
local MARKDOWN = "markdown+lists_without_preceding_blankline-blank_before_header"
  .. "-auto_identifiers-implicit_figures-implicit_header_references-pandoc_title_block"
  .. "-native_divs-native_spans-example_lists-fancy_lists-line_blocks"
  .. "-simple_tables-multiline_tables-grid_tables"
local BODY = MARKDOWN .. "-yaml_metadata_block"

local function read(text, format)
  local ok, document, warnings = pcall(common.read, text, format)
  if not ok then
    problem("Text that cannot be parsed", tostring(document),
      "In the front matter, put the title in single quotes and start the abstract with `abstract: |`.")
    return pandoc.Pandoc {}
  end
  for _, warning in ipairs(warnings) do
    problem("Text that would be lost", common.message(warning), "Correct or remove it.")
  end
  return document
end

local function front_matter(text)
  local meta = read(text, MARKDOWN).meta
  for key in pairs(meta) do
    if key ~= "title" and key ~= "abstract" then
      problem("A front-matter key has no effect", key, "Keep only title and abstract.")
    end
  end
  local function part(key)
    local kind = pandoc.utils.type(meta[key])
    if kind == "Blocks" or kind == "Inlines" then return pandoc.Blocks(meta[key]) end
    problem("The front matter lacks a text for", key,
      "Begin the note with the lines `---`, `title: '...'`, `abstract: |`, the indented text, `---`.")
    return pandoc.Blocks {}
  end
  return part("title"), part("abstract")
end

--- Finds the lines of which pandoc would silently drop a part.
local function check_lines(text)
  local columns, fenced
  for line in text:gmatch("[^\n]*") do
    if line:match("^%s*```") or line:match("^%s*~~~") then fenced = not fenced end
    local row = line:gsub("\\.", "x"):gsub("`.-`", "x"):gsub("%$.-%$", "x")
    local _, bars = row:gsub("^%s*|", ""):gsub("|%s*$", ""):gsub("|", "")
    if fenced or not row:find("|") then
      columns = nil
    elseif row:match("^[%s|:-]+$") and row:find("-", 1, true) then
      columns = columns or bars
    elseif columns and bars > columns then
      problem("A table row has more cells than the table has columns", line, "Write \\| for a bar.")
    end
    local name = not fenced and line:match("^ ? ? ?(%[[^%^@%]][^%]]*%]):")
    if name then
      problem("A line that Markdown hides", line, "Cite with [@key]; link with [text](address).")
    end
  end
end

--- Removes raw code and attributes, which would reach Typst as they are.
local function plain_markdown(blocks, refuse)
  local function is_tex(element, pattern)
    return element.format == "tex" and element.text:match(pattern)
  end
  return blocks:walk {
    RawInline = function(it) return is_tex(it, "") and tex.symbol(it.text) or refuse(it) end,
    RawBlock = function(it)
      if is_tex(it, "^\\newpage%s*$") then return pandoc.RawBlock("typst", "#pagebreak(weak: true)") end
      if is_tex(it, "^\\r?e?newcommand.*}%s*$") then return {} end
      return pandoc.Para(refuse(it))
    end,
    Span = function(it) return it.content end,
    Div = function(it) return it.content end,
    CodeBlock = function(it)
      local lines = {}
      for line in it.text:gmatch("[^\n]*") do lines[#lines + 1] = common.quoted(line) .. "," end
      local call = "#listing(%s, (%s))"
      return pandoc.RawBlock("typst", call:format(it.classes[1] == "diff", table.concat(lines, "\n")))
    end,
  }
end

local function refuse_raw(element)
  problem("Raw " .. element.format .. " is not typeset", element.text,
    "Use Markdown. Math goes in $...$, with no space inside either $ and no digit right after it.")
  return {}
end

local function print_raw(element) return { pandoc.Str(element.text) } end

-- Markup that pandoc leaves as text when it is misplaced, its escaped form, and the cure.
local LEFTOVERS = {
  { "%$", "\\$", "Close the formula, with no space inside either $ and no digit right after it." },
  { "{#", "\\#", "Put the label right after its heading, image, $$...$$ or table caption." },
  { "^|:?[-—]", "\\|", "Put an empty line before the table, and give all its rows the same cells." },
}

local function check_leftovers(inlines, source)
  for index, inline in ipairs(inlines) do
    for _, leftover in ipairs(inline.t == "Str" and LEFTOVERS or {}) do
      local pattern, escaped, cure = table.unpack(leftover)
      if inline.text:find(pattern) and not source:find(escaped, 1, true) then
        local near = { table.unpack(inlines, math.max(index - 8, 1), math.min(index + 8, #inlines)) }
        return problem("Markup that would be printed as it is", stringify(near), cure)
      end
    end
  end
end

--- An empty References heading of the author's would double the one that is added.
local function without_references_heading(blocks)
  return blocks:filter(function(block, index)
    local following = blocks[index + 1]
    return not (block.t == "Header" and stringify(block):lower():match("^[%d. ]*references$")
      and (not following or following.t == "Header" and following.level <= block.level))
  end)
end

local function finish(blocks)
  return blocks:walk {
    Math = function(it) return raw(tex.typst(it)) end,
    Code = function(it) return raw("#raw(" .. common.quoted(it.text) .. ");") end,
    Image = function(it)
      problem("A misplaced figure", it.src, "Give it a paragraph of its own.")
      return {}
    end,
    Link = function(it)
      if not it.target:match("^https?://") then return it.content end
      return { raw("#link(" .. common.quoted(it.target) .. ")") } .. common.content(it.content) .. { raw(";") }
    end,
  }
end

local job = pandoc.json.decode(io.open("job.json"):read("a"), false)
local source = job.markdown:gsub("\r\n", "\n") .. "\n"
local front, text = source:match("^%s*(%-%-%- *\n.-\n[-.][-.][-.] *\n)(.*)$")
local title, abstract = front_matter(front or "")
check_lines(text or source)
references.use(job)

local function prepare(blocks)
  blocks = without_references_heading(plain_markdown(blocks, refuse_raw))
  blocks = elements.convert(blocks, job.figures)
  return blocks:walk { Inlines = function(inlines) check_leftovers(inlines, source) end }
end

local function code(line) return pandoc.Blocks { pandoc.RawBlock("typst", line) } end

-- The closing quotes what models and users wrote, so stray markup there is printed, not refused.
local closing = common.read(job.closing, BODY .. "-citations-raw_html-latex_macros").blocks
closing = plain_markdown(closing:walk { Image = function(it) return it.caption end }, print_raw)
closing = elements.convert(closing, {})

local note = code('#import "template.typ": *\n#show: note.with(' .. common.quoted(stringify(title)) .. ", [")
  .. prepare(title) .. code("], [") .. prepare(abstract) .. code("])")
  .. prepare(read(text or source, BODY).blocks)
note = note:walk(references.filter)
note = finish(note .. { references.list() } .. code("#show: appendices") .. closing)

if #common.problems > 0 then
  print(table.concat(common.problems, "\n", 1, math.min(#common.problems, MAX_PROBLEMS)))
  if #common.problems > MAX_PROBLEMS then print(("...and %d more."):format(#common.problems - MAX_PROBLEMS)) end
  os.exit(1)
end
local file = assert(io.open("note.typ", "w"))
assert(file:write(pandoc.write(pandoc.Pandoc(note), "typst", { wrap_text = "none" })))
assert(file:close())

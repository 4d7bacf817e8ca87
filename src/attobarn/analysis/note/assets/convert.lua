-- Turns job.json into Typst or LaTeX, or prints what stands in the way. Run by `pandoc lua`.
local common = require "common"
local elements = require "elements"
local references = require "references"
local tex = require "tex"
local job, problem, stringify = common.job, common.problem, pandoc.utils.stringify
local target = require("to_" .. job.target)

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
    if kind == "Blocks" then return meta[key] end
    if kind == "Inlines" then return pandoc.Blocks { pandoc.Plain(meta[key]) } end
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

--- Removes raw code and attributes, which would reach the typesetter as they are.
local function plain_markdown(blocks, refuse)
  local function is_tex(element, pattern)
    return element.format == "tex" and element.text:match(pattern)
  end
  return blocks:walk {
    RawInline = function(it) return is_tex(it, "") and tex.symbol(it.text) or refuse(it) end,
    RawBlock = function(it)
      if is_tex(it, "^\\newpage%s*$") then return target.page_break() end
      if is_tex(it, "^\\r?e?newcommand.*}%s*$") then return {} end
      return pandoc.Para(refuse(it))
    end,
    Span = function(it) return it.content end,
    Div = function(it) return it.content end,
    CodeBlock = function(it)
      local lines = pandoc.List()
      for line in it.text:gmatch("[^\n]*") do lines:insert(line) end
      return target.listing(lines, it.classes[1] == "diff")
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
    Math = target.math,
    Code = function(it) return target.code(it.text) end,
    Image = function(it)
      problem("A misplaced figure", it.src, "Give it a paragraph of its own.")
      return {}
    end,
    Link = function(it)
      if not it.target:match("^https?://") then return it.content end
      return target.link(it.target, it.content)
    end,
  }
end

local source = job.markdown:gsub("\r\n", "\n") .. "\n"
local front, text = source:match("^%s*(%-%-%- *\n.-\n[-.][-.][-.] *\n)(.*)$")
local title, abstract = front_matter(front or "")
check_lines(text or source)

local function prepare(blocks)
  blocks = without_references_heading(plain_markdown(blocks, refuse_raw))
  blocks = elements.convert(blocks, job.figures)
  return blocks:walk { Inlines = function(inlines) check_leftovers(inlines, source) end }
end

--- Text that no model can mend is never refused: stray markup in it is printed.
local function lenient(markdown)
  local blocks = common.read(markdown, BODY .. "-citations-raw_html-latex_macros").blocks
  return plain_markdown(blocks:walk { Image = function(it) return it.caption end }, print_raw)
end

if job.byline.title then
  title = lenient(job.byline.title):walk {
    Math = function(it) return not tex.is_sound(it) and pandoc.Str("$" .. it.text .. "$") or nil end,
  }
end

local parts = { plain_title = stringify(title), closing = elements.convert(lenient(job.closing), {}) }
parts.title = job.byline.title and title or prepare(title)
parts.abstract, parts.body = prepare(abstract), prepare(read(text or source, BODY).blocks)
for _, part in ipairs { "title", "abstract", "body" } do parts[part] = parts[part]:walk(references.filter) end
parts.closing = parts.closing:walk { Link = references.linked }
parts.works = references.works()
-- The empty span keeps a leading "1. " from starting a list.
parts.macros = pandoc.List(job.macros or {}):map(function(macro) return lenient("[]{}" .. macro) end)
local name, written = target.write(parts, finish)

if #common.problems > 0 then
  print(table.concat(common.problems, "\n", 1, math.min(#common.problems, MAX_PROBLEMS)))
  if #common.problems > MAX_PROBLEMS then print(("...and %d more."):format(#common.problems - MAX_PROBLEMS)) end
  os.exit(1)
end
local file = assert(io.open(name, "w"))
assert(file:write(written))
assert(file:close())

-- Each part of a note as LaTeX, for export/latex/, which defines the \note... commands. It also
-- takes out the marks below, and lets through only the harmless commands of each formula.
local bibliography = require "bibliography"
local common = require "common"
local tex = require "tex"
local M = {}

local MATH, DISPLAY, ROWS, END = "\u{e010}", "\u{e011}", "\u{e012}", "\u{e013}"
local WORDS = { fig = "Figure", tbl = "Table", eq = "Equation", sec = "Section" }
local LEVELS = { "section", "subsection", "subsubsection" }
-- About how many characters fill a table's line, and how many of its lines a page.
local LINE, PAGE = 96, 46

local function raw(code) return pandoc.RawInline("latex", code) end

local function within(before, inlines, after)
  return pandoc.Inlines { raw(before) } .. pandoc.Inlines(inlines) .. { raw(after) }
end

local names, taken = {}, {}

--- A label or a citation's key, in characters that mean nothing to TeX. BibTeX ignores case.
local function name(id)
  if not names[id] then
    local plain = id:gsub("[^A-Za-z0-9:._-]", "-")
    while taken[plain:lower()] do plain = plain .. "-2" end
    names[id], taken[plain:lower()] = plain, true
  end
  return names[id]
end

local function label(id) return id == "" and "" or "\\label{" .. name(id) .. "}" end

--- Text that may break after every eighth character, as hashes and paths must.
local function breakable(text)
  local inlines = pandoc.Inlines {}
  for start = 1, pandoc.text.len(text), 8 do
    if start > 1 then inlines:insert(raw("\\allowbreak{}")) end
    inlines:insert(pandoc.Str(pandoc.text.sub(text, start, start + 7)))
  end
  return inlines
end

function M.page_break() return pandoc.RawBlock("latex", "\\clearpage") end

function M.listing(lines)
  local inlines = pandoc.Inlines {}
  for _, line in ipairs(lines) do
    inlines:extend(within("\\mbox{}", { pandoc.Str((line:gsub("%s", "\u{a0}"))) }, "\\par\n"))
  end
  return pandoc.Plain(within("\\begin{notelisting}\n", inlines, "\\end{notelisting}"))
end

function M.math(math) return raw(MATH .. tex.expand(math.text) .. END) end

function M.code(text)
  return within("\\texttt{", #text > 20 and breakable(text) or { pandoc.Str(text) }, "}")
end

function M.link(address, inlines)
  local encoded = address:gsub("[^A-Za-z0-9:/?=.,;@!*()+%%#-]", function(c) return ("%%%02X"):format(c:byte()) end)
  local text = pandoc.Inlines(inlines):walk {
    Str = function(it) return #it.text > 40 and breakable(it.text) or nil end,
  }
  return within("\\href{" .. encoded:gsub("[%%#]", "\\%0") .. "}{", text, "}")
end

function M.formula(id, math)
  return raw(("\n\\begin{equation}%s\n%s%s%s\n\\end{equation}\n"):format(label(id), DISPLAY, tex.expand(math.text), END))
end

function M.plots(plots)
  local inlines = pandoc.Inlines {}
  for _, plot in ipairs(plots) do
    inlines:extend(within("\\begin{figure}[!htbp]\n\\centering\n\\noteplot{" .. plot.file .. "}\n\\caption{",
      plot.caption, "}" .. label(plot.id) .. "\n\\end{figure}\n"))
  end
  return pandoc.Plain(inlines)
end

--- Gives each column of prose its `share` of the line, and returns the columns' specification.
local function specification(columns)
  local free, prose = 1, columns:filter(function(column) return column.wraps end)
  local weight = 0
  for _, column in ipairs(columns) do
    free = free - 0.027 - (column.wraps and 0 or column.length / LINE)
    weight = weight + (column.wraps and math.sqrt(column.length) or 0)
  end
  -- What a short column does not need goes to the longer ones.
  prose:sort(function(a, b) return a.length < b.length end)
  for _, column in ipairs(prose) do
    local own = math.sqrt(column.length)
    column.share = math.max(0.15, math.min(1.1 * column.length / LINE, free * own / weight))
    free, weight = free - column.share, weight - own
  end
  return table.concat(columns:map(function(column)
    if not column.wraps then return column.padded and "l" or column.align:sub(1, 1) end
    return (">{\\raggedright\\arraybackslash}p{%.2f\\linewidth}"):format(column.share)
  end))
end

local function whole(text) return (text:gsub("[<>]", "$%0$")) end

local function table_row(columns, row, index)
  local inlines, lines = pandoc.Inlines {}, 1
  for at, cell in ipairs(row) do
    local column, text = columns[at], common.printed(cell)
    local own = column.padded and column.wholes[index]
    inlines:insert(raw(at > 1 and " & " or text:find("^%*") and "{}" or ""))
    if own and own:gsub("%d", "0") ~= column.widest:gsub("%d", "0") then
      inlines:insert(raw(("\\notepad{%s}{%s}"):format(whole(column.widest), whole(own))))
    end
    inlines:extend(cell)
    if column.share then lines = math.max(lines, math.ceil(#text / (column.share * LINE))) end
  end
  return inlines .. { raw(" \\\\\n") }, lines
end

--- A long table is cut into several, since longtable does not work in a class of two columns.
function M.table(id, caption, headed, columns, rows)
  for _, column in ipairs(columns) do
    for index = 1, #rows do
      local own = column.wholes[index]
      if own and pandoc.text.len(own) > pandoc.text.len(column.widest or "") then column.widest = own end
    end
    -- Whole numbers need only be set flush right.
    column.padded = column.widest and (column.fractions or column.align ~= "right")
  end
  local spec, parts, room = specification(columns), pandoc.List(), 0
  local macro = headed and common.take_table_mark(rows[1][1])
  local head = headed and table_row(columns, rows[1], 1) .. { raw("\\midrule\n") } or pandoc.Inlines {}
  for index = headed and 2 or 1, #rows do
    local row, lines = table_row(columns, rows[index], index)
    if lines > room then room = PAGE; parts:insert(head:clone()) end
    room = room - lines
    parts[#parts]:extend(row)
  end
  local inlines = pandoc.Inlines {}
  for index, part in ipairs(#parts > 0 and parts or { head }) do
    local tabular = within("\\notefit{\\begin{tabular}{" .. spec .. "}\n\\toprule\n" .. (macro and ROWS .. macro or ""),
      part, (macro and ROWS .. "\n" or "") .. "\\bottomrule\n\\end{tabular}}\n")
    if #caption == 0 then
      inlines:extend(within("\\begin{center}\n", tabular, "\\end{center}\n"))
    else
      local title = index == 1 and within("\\caption{", caption, "}" .. label(id) .. "\n")
        or pandoc.Inlines { raw("\\addtocounter{table}{-1}\\caption{Continued.}\n") }
      inlines:extend(within("\\begin{table*}[!htbp]\n\\centering\n", title .. tabular, "\\end{table*}\n"))
    end
  end
  return pandoc.Plain(inlines)
end

function M.section(id, level, numbered, words)
  local command = "\\" .. (LEVELS[level] or "paragraph") .. (numbered and "{" or "*{")
  return pandoc.Para(within(command, words, "}" .. label(id)))
end

function M.ref(id, named)
  return raw((named and "" or WORDS[id:match("^%a+")] .. "~") .. "\\ref{" .. name(id) .. "}")
end

function M.cite(works)
  local keys, before, after = {}, pandoc.Inlines {}, pandoc.Inlines {}
  for index, work in ipairs(works) do
    keys[index] = name(work.citation.id)
    if #work.citation.prefix > 0 then before:extend(work.citation.prefix .. { pandoc.Space() }) end
    after:extend(work.citation.suffix)
  end
  return before .. { raw("\\cite{" .. table.concat(keys, ",") .. "}") } .. after
end

function M.write(parts, finish)
  local function written(elements)
    local blocks = pandoc.utils.type(elements) == "Blocks" and elements or pandoc.Blocks { pandoc.Plain(elements) }
    return (pandoc.write(pandoc.Pandoc(finish(blocks)), "latex", { wrap_text = "none" }):gsub("%s+$", ""))
  end
  local result = { macros = parts.macros:map(written) }
  for _, part in ipairs { "title", "abstract", "body", "closing" } do result[part] = written(parts[part]) end
  result.works = parts.works:map(function(work)
    local fields, people = bibliography.fields(work.key, work.entry)
    local remark = pandoc.Inlines("[" .. work.remark .. "]")
    local entry = { key = name(work.key), text = written(work.text .. { pandoc.Space() } .. remark) }
    fields.note = #fields.note > 0 and fields.note .. { pandoc.Space() } .. remark or remark
    entry.fields, entry.people = {}, people:map(written)
    for field, inlines in pairs(fields) do entry.fields[field] = written(inlines) end
    return entry
  end)
  return "latex.json", pandoc.json.encode(result)
end

return M

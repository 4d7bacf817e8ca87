-- Headings, equations, figures and tables, taken apart for to_typst.lua or to_latex.lua.
local common = require "common"
local references = require "references"
local target = require("to_" .. common.job.target)
local M = {}

-- A column with a cell longer than this many characters may wrap.
local PROSE_LENGTH = 28

local function is_space(inline)
  return inline and (inline.t == "Space" or inline.t == "SoftBreak" or inline.t == "LineBreak")
end

local function label_in(inline)
  return (inline and inline.t == "Str" and inline.text or ""):match("^{#([^}]+)}(.*)")
end

local function equations(inlines)
  for index, inline in ipairs(inlines) do
    if inline.t == "Math" and inline.mathtype == "DisplayMath" then
      local at = is_space(inlines[index + 1]) and index + 2 or index + 1
      local id, rest = label_in(inlines[at])
      if id then inlines[at] = pandoc.Str(rest) end
      inlines[index] = target.formula(references.label(id or "", "eq"), inline)
    end
  end
  return inlines
end

local function plot(image, figures)
  local file = figures[image.src:gsub("^%./", ""):match("^figures/(.+)%.p[nd][gf]$")]
  if not file then
    common.problem("No such figure", image.src, "Name a saved figure, as figures/NAME.png.")
  elseif #image.caption == 0 then
    common.problem("A figure has no caption", image.src, "Write ![Caption.](figures/NAME.png).")
  end
  return { id = references.label(image.identifier, "fig"), file = file or "", caption = image.caption }
end

--- Takes images out of their paragraphs; those that follow each other go into one `plots` call.
local function gather_plots(blocks, figures)
  local result, text, plots = pandoc.Blocks {}, pandoc.Inlines {}, pandoc.List()
  local function flush()
    if #plots > 0 then result:insert(target.plots(plots)) end
    if #text > 0 then result:insert(pandoc.Para(text)) end
    text, plots = pandoc.Inlines {}, pandoc.List()
  end
  for _, block in ipairs(blocks) do
    if block.t == "Para" and block.content:find_if(function(it) return it.t == "Image" end) then
      for _, inline in ipairs(block.content) do
        if inline.t == "Image" then
          if #text > 0 then flush() end
          plots:insert(plot(inline, figures))
        elseif #text > 0 or not is_space(inline) then
          text:insert(inline)
        end
      end
      if #text > 0 then flush() end
    else
      flush()
      result:insert(block)
    end
  end
  flush()
  return result
end

--- What a cell has before its first number's decimal point, and what follows; nil for words.
local function split_number(cell)
  local text = cell[1] and cell[1].t ~= "Code" and common.printed(cell) or ""
  if text == "–" then return text, "" end
  local sign, digits, rest = text:gsub("[{}]", ""):gsub("−", "-"):match("^([(<>]? ?[+-]?)(%d[%d,]*)(.*)$")
  if not digits or rest:find("^[%a-]") and not rest:find("^[eE][+-]?%d+$") then return nil end
  return sign:gsub("-", "−") .. digits, rest
end

--- `wholes` holds, by row, each number's part before the point, if the column is one of numbers.
local function column_of(rows, at, first, alignment)
  local column = { align = ({ AlignRight = "right", AlignCenter = "center" })[alignment] or "left", length = 0 }
  local wholes, count, is_prose, unit = {}, 0, false, nil
  for index, row in ipairs(rows) do
    local length = pandoc.text.len(common.printed(row[at]:walk { Math = function() return pandoc.Str("xxxx") end }))
    column.length = math.max(column.length, length)
    if index >= first then
      local whole, rest = split_number(row[at])
      wholes[index], count = whole, count + (whole and 1 or 0)
      column.fractions = column.fractions or whole and rest ~= ""
      -- Numbers in different units are not compared, so their points need no common line.
      local own = whole and whole ~= "–" and (rest:gsub("\u{a0}", " "):match(" (%a+)") or "")
      unit = unit or own
      is_prose = is_prose or length > PROSE_LENGTH or own and own ~= unit
    end
  end
  -- The first column holds labels, such as "1. Trigger", unless it is set flush right.
  local is_numeric = not is_prose and 2 * count > #rows - first + 1 and (at > 1 or column.align == "right")
  column.wraps, column.wholes = column.length > PROSE_LENGTH, is_numeric and wholes or {}
  return column
end

local function data_table(element)
  local caption, id = pandoc.utils.blocks_to_inlines(element.caption.long), element.identifier
  if select(2, label_in(caption[#caption])) == "" then id = label_in(caption:remove()) end
  if id ~= "" and #caption == 0 then
    common.problem("A table has no caption", "{#" .. id .. "}", "Write Table: Caption. {#tbl:name}")
  end
  local rows = element.head.rows:clone()
  for _, body in ipairs(element.bodies) do rows:extend(body.body) end
  rows:extend(element.foot.rows)
  local cells, columns, headed = pandoc.List(), pandoc.List(), #element.head.rows > 0
  for index, row in ipairs(rows) do
    cells[index] = pandoc.List()
    for at, cell in ipairs(row.cells) do cells[index][at] = pandoc.utils.blocks_to_inlines(cell.contents) end
  end
  for at, spec in ipairs(element.colspecs) do columns[at] = column_of(cells, at, headed and 2 or 1, spec[1]) end
  return target.table(references.label(id, "tbl"), caption, headed, columns, cells)
end

--- A filter for headings. The highest level in use becomes the first, and typed numbers go.
local function headings(blocks)
  local top, counts = 6, {}
  blocks:walk { Header = function(header) top = math.min(top, header.level) end }
  return function(header)
    local level, id, words = header.level - top + 1, header.identifier, header.content
    local numbered = id ~= "" or not header.classes:includes("unnumbered")
    if numbered then
      for index = 1, 6 do
        counts[index] = index <= level and (counts[index] or 0) + (index == level and 1 or 0) or nil
      end
    end
    local first = #words > 2 and words[1].t == "Str" and words[1].text or ""
    if first:match("^%d[%d.]*%.$") or first == table.concat(counts, ".") and first ~= "" then
      words = pandoc.Inlines { table.unpack(words, 3) }
    end
    return target.section(id:match("^sec:") and references.label(id, "sec") or "", level, numbered, words)
  end
end

function M.convert(blocks, figures)
  return blocks
    :walk { Inlines = equations }
    :walk { Blocks = function(list) return gather_plots(list, figures) end }
    :walk { Table = data_table, Header = headings(blocks) }
end

return M

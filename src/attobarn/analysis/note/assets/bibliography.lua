-- BibTeX entries as references in the style of a physics journal. pandoc's own reader is not used:
-- it drops `collaboration` and `reportNumber`, and it lowers the case of "Higgs" and "TeV".
local common = require "common"
local tex = require "tex"
local M = {}

local function latex(text, key)
  local escaped = text:gsub("\\?([%%&#])", "\\%1")
  local ok, document = pcall(common.read, escaped, "latex+raw_tex")
  local function refuse()
    common.problem("TeX that cannot be printed in the BibTeX entry " .. key, text,
      "Use plain text, with formulas in $...$.")
    return {}
  end
  if not ok then return refuse() end
  return pandoc.utils.blocks_to_inlines(document:walk {
    RawInline = function(raw) return tex.symbol(raw.text) or refuse() end,
    RawBlock = refuse,
    Image = refuse,
    Cite = refuse,
    Span = function(span) return span.content end,
  }.blocks)
end

--- Each author as "First Last", or the collaboration alone.
local function people(entry)
  if entry.collaboration then
    local name = entry.collaboration
    return pandoc.List { (name:lower():find("collaboration") or name:find("Group")) and name or name .. " Collaboration" }
  end
  local list, names = entry.author or entry.editor, pandoc.List()
  if not list then return names end
  -- Braces protect the commas and the "and" in the name of an organisation.
  list = list:gsub("%b{}", function(group) return group:gsub(",", "\1"):gsub(" ", "\2") end)
  for name in (list .. " and "):gmatch("(.-) and ") do
    local _, commas = name:gsub(",", "")
    name = commas == 1 and name:gsub("^(.-), ?(.*)$", "%2 %1") or name
    names:insert((name:gsub("\1", ","):gsub("\2", " ")))
  end
  return #names > 5 and pandoc.List { names[1], "others" } or names
end

local function authors(entry)
  local names = people(entry)
  local last = names:remove()
  if #names == 0 then return last end
  return last == "others" and names[1] .. " et al." or table.concat(names, ", ") .. " and " .. last
end

local function year_of(entry) return entry.year or (entry.date or ""):match("%d%d%d%d") end

local function venue_of(entry)
  return entry.booktitle or entry.publisher or entry.institution or entry.school
end

--- What ends a reference: its notes and its links.
local function tail(key, entry)
  local parts = pandoc.List()
  local function link(prefix, address, text)
    text = text:gsub("[\\{}]", "")
    parts:insert { pandoc.Link(prefix .. text, address .. text) }
  end
  for _, field in ipairs { "howpublished", "note" } do
    if entry[field] then parts:insert(latex(entry[field], key)) end
  end
  local eprint = entry.eprint or entry.arxiv
  if eprint then link("arXiv:", "https://arxiv.org/abs/", eprint:gsub("^ar[Xx]iv: ?", "")) end
  if entry.doi then link("doi:", "https://doi.org/", entry.doi:match("10%..*") or entry.doi) end
  if entry.url then link("", "", entry.url) end
  return parts
end

local function joined(parts)
  local inlines = pandoc.Inlines {}
  for index, part in ipairs(parts) do
    inlines:extend(part)
    if index < #parts then inlines:extend { pandoc.Str(","), pandoc.Space() } end
  end
  return inlines
end

--- One reference, as inlines.
function M.format(key, entry)
  local parts = pandoc.List()
  local function add(text, style)
    if text then parts:insert(style and { style(latex(text, key)) } or latex(text, key)) end
  end
  add(authors(entry))
  add(entry.title, pandoc.Emph)
  local where = pandoc.List()
  local function place(text, format) if text then where:insert((format or "%s"):format(text)) end end
  local journal = entry.journal or entry.journaltitle
  place(journal or venue_of(entry))
  place(entry.volume, "\\textbf{%s}")
  place(not journal and (entry.reportnumber or entry.number))
  place(year_of(entry), #where > 0 and "(%s)" or "%s")
  place(entry.pages)
  add(#where > 0 and table.concat(where, " "))
  parts:extend(tail(key, entry))
  if #parts == 0 then
    common.problem("An empty BibTeX entry", key, "Give its author, title and year.")
  end
  local inlines = joined(parts)
  if not pandoc.utils.stringify(inlines):find("%.$") then inlines:insert(pandoc.Str(".")) end
  return inlines
end

--- The same, as the fields that every BibTeX style prints, and its authors. All are inlines.
function M.fields(key, entry)
  local journal = entry.journal or entry.journaltitle
  local fields = { title = entry.title, journal = journal, year = year_of(entry) }
  if journal then
    fields.volume, fields.pages = entry.volume, entry.pages
  else
    local where = {}
    for _, text in pairs { venue_of(entry), entry.volume, entry.reportnumber or entry.number, entry.pages } do
      where[#where + 1] = text
    end
    fields.howpublished = #where > 0 and table.concat(where, " ") or nil
  end
  for field, text in pairs(fields) do fields[field] = latex(text, key) end
  fields.note = joined(tail(key, entry))
  return fields, people(entry):map(function(name) return latex(name, key) end)
end

return M

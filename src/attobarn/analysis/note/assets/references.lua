-- Labels, cross-references and numbered citations.
local bibliography = require "bibliography"
local common = require "common"
local target = require("to_" .. common.job.target)
local M = {}

local NBSP = "\u{a0}"
local PLURALS = { fig = "Figures", tbl = "Tables", eq = "Equations", sec = "Sections" }
local WORDS = {
  fig = " figure fig ", tbl = " table tab tbl ", eq = " equation eq eqn ",
  sec = " section subsection sec sect appendix appendice app § ",
}
local JOINERS = { [""] = 1, [","] = 1, ["and"] = 1, [",and"] = 1, ["or"] = 1, to = 1, ["–"] = 1 }

local labels, entries, cited = {}, common.job.entries, pandoc.List()

--- Define a label, and return it.
function M.label(id, kind)
  if id == "" then return id end
  if not id:match("^" .. kind .. ":.") then
    common.problem("A label of the wrong kind", "{#" .. id .. "}", "Write {#" .. kind .. ":name}.")
  elseif labels[id] then
    common.problem("A label is used twice", "{#" .. id .. "}", "Rename one of them.")
  end
  labels[id] = true
  return id
end

--- "Table 3" for a link to a label of the note; nil for any other link.
function M.linked(link)
  local id = link.target:match("^#(.+)")
  return id and labels[id] and target.ref(id, false) or nil
end

local function kind_of(citation)
  local kind = (citation.id:match("^(%a+):") or ""):lower()
  return PLURALS[kind] and not entries[citation.id] and kind or nil
end

--- Whether the text ends in the word for this kind ("Figure ", "Eq. ("), and in its plural.
local function ends_in_word(text, kind)
  local word = text:gsub(NBSP, " "):lower():match("([%a§]+)%.?[ ~]*%(?$") or ""
  local singular = word:gsub("s$", "")
  local found = WORDS[kind]:find(" " .. singular .. " ", 1, true) ~= nil
  return found, found and singular ~= word
end

local function cross_references(citations, kind, named)
  local inlines = pandoc.Inlines {}
  if #citations > 1 and not named and #citations[1].prefix == 0 then
    inlines:insert(pandoc.Str(PLURALS[kind] .. NBSP))
    named = true
  end
  for index, citation in ipairs(citations) do
    local id = kind .. citation.id:sub(#kind + 1)
    if not labels[id] then
      common.problem("A reference to nothing", "@" .. id, "Label its target {#" .. id .. "}.")
    end
    if index > 1 then inlines:insert(pandoc.Str(index < #citations and ", " or " and ")) end
    named = named or ends_in_word(pandoc.utils.stringify(citation.prefix), kind)
    inlines:extend(common.with_affixes(citation, target.ref(id, named)))
  end
  return inlines
end

local function numbered_citations(citations)
  local works = {}
  for _, citation in ipairs(citations) do
    if not entries[citation.id] then
      common.problem("No BibTeX entry has this key", "@" .. citation.id,
        "Add the entry, or check that its braces balance. Write \\@ for a plain @.")
    elseif not cited:includes(citation.id) then
      cited:insert(citation.id)
    end
    works[#works + 1] = { citation = citation, number = select(2, cited:find(citation.id)) or 0 }
  end
  table.sort(works, function(a, b) return a.number < b.number end)
  return target.cite(works)
end

--- What one `Cite` prints; `named` is the kind whose word the author has already written.
local function resolve(cite, named)
  local inlines, run = pandoc.Inlines {}, {}
  for index, citation in ipairs(cite.citations) do
    local kind, following = kind_of(citation), cite.citations[index + 1]
    run[#run + 1] = citation
    if not following or kind_of(following) ~= kind then
      inlines:extend(kind and cross_references(run, kind, named == kind) or numbered_citations(run))
      if following then inlines:insert(pandoc.Str(kind_of(following) and " and " or " ")) end
      run = {}
    end
  end
  return inlines
end

--- A filter that resolves every `Cite`, in reading order.
M.filter = {
  traverse = "topdown",
  Inlines = function(inlines)
    local result, before, listing = pandoc.Inlines {}, "", nil
    for _, inline in ipairs(inlines) do
      if inline.t == "Cite" then
        local kind, named, plural = kind_of(inline.citations[1]), false, false
        if kind then named, plural = ends_in_word(before:sub(-40), kind) end
        -- "Figures @fig:a and @fig:b": the word covers the whole list.
        if kind and listing == kind and JOINERS[before:gsub("[ ()]", "")] then
          named, plural = true, true
        end
        local last = result[#result]
        if last and last.t == "Str" then
          last.text = last.text:gsub("~$", NBSP)
        elseif last and last.t == "Space" and (named or not kind) then
          result[#result] = pandoc.Str(NBSP)
        end
        result:extend(resolve(inline, named and kind))
        before, listing = "", plural and kind
      else
        result:insert(inline)
        before = before:sub(-40) .. (inline.t == "Str" and inline.text or " ")
      end
    end
    return result
  end,
}

--- The works cited so far.
function M.works()
  return cited:map(function(key)
    local standing = common.job.standings[key] or { remark = "Unverified: not looked up." }
    return {
      key = key, entry = entries[key], text = bibliography.format(key, entries[key]),
      resolved = standing.state == "resolved", remark = standing.remark,
    }
  end)
end

return M

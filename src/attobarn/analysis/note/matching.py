"""Whether a BibTeX entry describes a paper. In doubt, no: sister papers differ in one word."""

import html
import re
import unicodedata

from attobarn.inspire.client import Paper

type Entry = dict[str, str]

_GREEK = {chr(code): unicodedata.name(chr(code)).split()[-1].lower() for code in range(945, 970)}
_GREEK["λ"] = "lambda"
_SPELLED = _GREEK | dict.fromkeys("'’′", "prime") | {"ß": "ss", "ø": "o", "ł": "l"}
_COMMANDS = {name: name for name in (*_SPELLED.values(), "tev", "gev", "mev")} | {"ell": "l"}
_FILLERS = {"a", "an", "the", "of", "in", "at", "on", "for", "with", "and", "or", "not", "to"}
_NOT_NAMES = {"and", "others", "et", "al", "the", "collaboration", "collaborations", "group"}
_EPRINT = re.compile(r"\d{4}\.\d{4,5}|[a-z-]{2,20}(?:\.[A-Z]{2})?/\d{7}")
_DOI = re.compile(r'10\.\d{4,9}/[^\s"*?]{1,200}')
MAX_QUERY_WORDS = 12


def without_tags(text: str) -> str:
    return html.unescape(re.sub(r"</?[a-z][\w:]*+(?:\s[^<>]*+)?>", "", text))


def _words(text: str) -> list[str]:
    """The same for a text in TeX, MathML or Unicode."""
    text = re.sub(r"""\\['"`^~=.]|\\[cvuH](?=[{ ]) ?""", "", without_tags(text))
    text = unicodedata.normalize("NFKD", text).lower()
    text = re.sub(r"\\(?:var)?([a-z]+)", lambda m: _COMMANDS.get(m[1], " "), text)
    text = "".join(
        _SPELLED.get(c, c) for c in text if c not in "{}" and not unicodedata.combining(c)
    )
    return re.findall(r"[^\W_]+", text.replace("sqrt", " "))


def _title(text: str) -> str:
    return "".join(word for word in _words(text) if word not in _FILLERS)


def _identifiers(entry: Entry) -> dict[str, str]:
    """The arXiv number and the DOI, as INSPIRE writes them; a malformed one as it is given."""
    given = {"arxiv": entry.get("eprint") or entry.get("arxiv"), "doi": entry.get("doi")}
    patterns = {"arxiv": _EPRINT, "doi": _DOI}
    plain = {kind: re.sub(r"[\\{}]", "", text) for kind, text in given.items() if text}
    return {k: m[0] if (m := patterns[k].search(text)) else text for k, text in plain.items()}


def _year(entry: Entry) -> str:
    found = re.search(r"\d{4}", entry.get("year") or entry.get("date", ""))
    return found[0] if found else ""


def query_for(entry: Entry) -> str | None:
    """By identifier if the entry has one, else by words of the title and the year."""
    known = _identifiers(entry)
    if _EPRINT.fullmatch(known.get("arxiv", "")):
        return f"arxiv:{known['arxiv']}"
    if _DOI.fullmatch(known.get("doi", "")):
        return f'doi:"{known["doi"]}"'
    text = re.sub(r"\$[^$]*\$|[{}]", "", entry.get("title", "")).lower()
    plain = (word.strip(",:.?") for word in text.split())
    words = [w for w in plain if re.fullmatch("[a-z]{3,20}", w) and w not in _FILLERS]
    dated = f" and date {_year(entry)}" if _year(entry) else ""
    return f"t {' '.join(words[:MAX_QUERY_WORDS])}{dated}" if words else None


def is_named_by(entry: Entry, paper: Paper) -> bool:
    """Whether one of the entry's identifiers is this paper's."""
    return len(_wrong_identifiers(entry, paper)) < len(_identifiers(entry))


def _wrong_identifiers(entry: Entry, paper: Paper) -> list[str]:
    theirs = {"arxiv": paper.eprints, "doi": paper.dois}
    return [
        "DOI" if kind == "doi" else "arXiv number"
        for kind, value in _identifiers(entry).items()
        if value.lower() not in map(str.lower, theirs[kind])
    ]


def _digits(text: str) -> str:
    """The first number: the volume in B716, the first page in 030--61."""
    found = re.search(r"[1-9]\d*", text)
    return found[0] if found else text


def _abbreviates(short: str, long: str) -> bool:
    """Whether the initials of one name, or the letters of an acronym, come in order in another."""
    words, letters = [w for w in _words(short) if w not in _FILLERS], iter("".join(_words(long)))
    return all(each in letters for each in (words[0] if len(words) == 1 else (w[0] for w in words)))


def differences(entry: Entry, paper: Paper) -> list[str]:
    """The title, and each other field that the entry gives, unless the record bears it out."""
    title = _title(entry.get("title", ""))
    people = entry.get("collaboration") or entry.get("author") or entry.get("editor")
    surnames = [name.partition(",")[0] for name in paper.authors]
    names = set(_words(" ".join(surnames + paper.groups))) - _NOT_NAMES
    years = {str(paper.year), *(str(place.year) for place in paper.publications)}
    volumes = {_digits(place.volume) for place in paper.publications}
    pages = {_digits(page) for place in paper.publications for page in place.pages}
    in_journal = entry.get("journal") or entry.get("journaltitle", "")
    journals = [place.journal for place in paper.publications if place.journal]
    is_same = (_abbreviates(in_journal, j) or _abbreviates(j, in_journal) for j in journals)
    wrong = {
        "title": not title or title not in map(_title, paper.titles),
        "authors": people and names.isdisjoint(_words(people)),
        "year": _year(entry) and _year(entry) not in years,
        "journal": journals and "arxiv" not in in_journal.lower() and not any(is_same),
        "volume": in_journal and "volume" in entry and _digits(entry["volume"]) not in volumes,
        "page": in_journal and "pages" in entry and _digits(entry["pages"]) not in pages,
    }
    return [field for field, differs in wrong.items() if differs] + _wrong_identifiers(entry, paper)

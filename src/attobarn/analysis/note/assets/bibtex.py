"""Reading BibTeX. One reader serves the check and the typesetter, so what is checked is printed."""

import re

_ENTRY = re.compile(r"@([A-Za-z]++)\s*+(?=[{(])")
_PARENTHESISED = re.compile(r"(?s)\((?:(?!\)\s*+(?:\Z|[@%])|\n[ \t]*+@).)*+")
_KEY = re.compile(r"\s*+([^,\s]++)\s*+,")
_FIELD = re.compile(r"(?<![\w-])([\w-]++)\s*+=\s*+")
_BARE = re.compile(r"[^,#\s]*+")
_JOIN = re.compile(r"\s*+#\s*+")
MAX_FIELD = 100_000


def _closers(text: str) -> dict[int, int]:
    """For each opening brace that is closed, where."""
    opened, pairs = [], {}
    for brace in re.finditer(r"[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            pairs[opened.pop()] = brace.start()
    return pairs


def _fields(body: str, strings: dict[str, str]) -> dict[str, str]:
    closers = _closers(body)

    def piece(start: int) -> tuple[str, int]:
        if start in closers:
            return body[start + 1 : closers[start]], closers[start] + 1
        if body.startswith('"', start):
            end = start + 1
            while end < len(body) and body[end] != '"':
                end = closers.get(end, end) + 1 + (body[end] == "\\")
            return body[start + 1 : end], end + 1
        word = found[0] if (found := _BARE.match(body, start)) else ""
        return strings.get(word.lower(), word), start + len(word)

    fields, at = {}, 0
    while field := _FIELD.search(body, at):
        text, at = piece(field.end())
        while joint := _JOIN.match(body, at):
            more, at = piece(joint.end())
            text = (text + more)[:MAX_FIELD]
        fields[field[1].lower()] = " ".join(text.split())
    return {name: text for name, text in fields.items() if text}


def parse(bibtex: str) -> dict[str, dict[str, str]]:
    """The fields of each entry, by key. Of two entries with one key, the first counts."""
    entries: dict[str, dict[str, str]] = {}
    strings: dict[str, str] = {}
    closers, done = _closers(bibtex), 0
    for entry in _ENTRY.finditer(bibtex):
        if entry.start() < done:
            continue
        if entry.end() in closers:
            done = closers[entry.end()]
        elif parenthesised := _PARENTHESISED.match(bibtex, entry.end()):
            done = parenthesised.end()
        else:
            continue
        kind, body = entry[1].lower(), bibtex[entry.end() + 1 : done]
        if kind == "string":
            strings |= _fields(body, strings)
        elif kind != "comment" and (key := _KEY.match(body)):
            entries.setdefault(key[1], _fields(body[key.end() :], strings))
    return entries

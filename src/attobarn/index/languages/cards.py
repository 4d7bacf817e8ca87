"""The cards that configure Delphes, Pythia and MadGraph: each key, with its value and line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# The program that reads a file, by the file's path. The first that fits counts.
PROGRAMS = {
    "delphes": re.compile(r"\.tcl$|delphes_card[^/]*\.dat$"),
    "pythia": re.compile(r"\.cmnd$|pythia8_card[^/]*\.dat$|(?:^|/)xmldoc/[^/]*\.xml$"),
    "madgraph": re.compile(
        r"(?:_card[^/]*\.dat|\.slha|_configuration\.txt|(?:madloopparams|fks_params)[^/]*\.dat)$"
    ),
}
TCL_WORD = re.compile(r"""\\[\s\S]|[{}\n;]|"(?:[^"\\\n]|\\.)*+"|[^\s{};\\]++""")
PYTHIA = re.compile(r"\s*+([A-Za-z\d]\w*+\*?(?:\s*+:++\s*+[^\s=:!#]++)++)[\s=]++([^!#]*+)")
DECLARED = re.compile(r"<(?:flag|mode|parm|word|[fmpw]vec)(?:fix|open|pick)?\s([^<>]*+)>")
ATTRIBUTE = re.compile(r'(\w++)\s*+=\s*+"([^"]*+)"')
# MadGraph's templates put `#IF(jj)#` before the lines that only some processes get.
TEMPLATE = re.compile(r"#IF\([^()]*+\)#")
SLHA = re.compile(r"(?im)^[ \t]*+(?:block[ \t]++\w|decay[ \t]++-?\d++[ \t]++[\w.])")
NAME = re.compile(r"[A-Za-z_][\w()]*+")


class Setting(NamedTuple):
    """`group` is a Delphes module's class or an SLHA block; `label` is that module's own name."""

    group: str
    key: str
    value: str
    line: int
    label: str = ""


def program_of(path: str) -> str:
    return next((name for name, pattern in PROGRAMS.items() if pattern.search(path.lower())), "")


def settings(path: str, text: str) -> list[Setting]:
    name = path.rpartition("/")[2].lower()
    if (program := program_of(path)) == "delphes":
        is_script = re.search(r"(?m)^proc ", text) and not re.search(r"(?m)^\s*module ", text)
        return [] if is_script else list(_tcl(text))
    if program == "pythia":
        return list(_declared(text) if name.endswith(".xml") else _commands(text))
    if SLHA.search(text):
        return list(_slha(text))
    if "params" in name:  # `#Key`, and the value on the next line.
        pairs = re.finditer(r"(?m)^#(\w+)[ \t]*\n([^!#\n]+)", text)
        return [Setting("", m[1], m[2].strip(), text.count("\n", 0, m.start()) + 1) for m in pairs]
    return list(_assignments(text, value_first="run_card" in name))


def _tcl(text: str) -> Iterator[Setting]:
    """`set`, `add` and `source`, also inside loops. Their values stay as they are written."""
    modules: list[tuple[str, str]] = [("", "")]  # That of each open brace.
    words: list[re.Match[str]] = []
    line, counted, depth, comment = 1, 0, 0, False
    for token in TCL_WORD.finditer(text + "\n"):
        mark, command = token[0], words[0][0] if words else ""
        if comment or (not words and mark.startswith("#")):
            comment = mark != "\n"
        elif depth or (mark == "{" and command in ("set", "add")):
            depth += (mark == "{") - (mark == "}")
        elif mark in ("\n", ";", "{", "}"):
            if command in ("set", "add", "source") and len(words) > 1:
                line += text.count("\n", counted, words[0].start())
                counted, key = words[0].start(), words[command != "source"]
                value = " ".join(text[key.end() : token.start()].split())
                yield Setting(modules[-1][0], key[0], value, line, modules[-1][1])
            if mark == "{":
                opens = command == "module" and len(words) > 2
                modules.append((words[1][0], words[2][0]) if opens else modules[-1])
            elif mark == "}" and len(modules) > 1:
                modules.pop()
            words = []
        elif mark != "\\\n":
            words.append(token)


def _commands(text: str) -> Iterator[Setting]:
    """Pythia takes a line that starts with a letter or digit, and passes over `/*` to `*/`."""
    hidden = False
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith(("/*", "*/")):
            hidden = line.lstrip().startswith("/*")
        elif not hidden and (found := PYTHIA.match(line)):
            yield Setting("", re.sub(r"[\s:]+", ":", found[1]), found[2].strip(), number)


def _declared(text: str) -> Iterator[Setting]:
    """Pythia's manual is also where its settings and their defaults are declared."""
    for tag in DECLARED.finditer(text):
        if name := (attributes := dict(ATTRIBUTE.findall(tag[1]))).get("name"):
            line = text.count("\n", 0, tag.start()) + 1
            yield Setting("", name, attributes.get("default", ""), line, "default")


def _slha(text: str) -> Iterator[Setting]:
    """An entry is known by the name in its comment, as in `6 173.0 # MT`, or else its numbers."""
    block = ""
    for number, line in enumerate(text.split("\n"), 1):
        code, _, comment = line.partition("#")
        words, names = code.split(), comment.split()
        name = names[0] if names and names[0].isidentifier() and names[1:2] != [":"] else ""
        if len(words) > 1 and words[0].lower() == "block":
            block = words[1].lower()
        elif len(words) > 2 and words[0].lower() == "decay":
            block = ""  # The branching ratios that follow are no settings.
            yield Setting("decay", name or words[1], words[2], number, words[1])
        elif block and words:
            code = " ".join(words[:-1])
            yield Setting(block, name or code or block, words[-1], number, code)


def _assignments(text: str, *, value_first: bool) -> Iterator[Setting]:
    """A run card's `20 = ptj`, and the other cards' `key = value` and `set key value`."""
    for number, line in enumerate(text.split("\n"), 1):
        code = re.split("[#!]", TEMPLATE.sub("", line))[0].strip()
        if re.match(r"set\s", code) and len(words := code.replace("=", " ").split(None, 2)) > 2:
            _, key, value = words
        elif value_first:
            value, _, key = code.rpartition("=")
        else:
            key, _, value = code.partition("=")
        if NAME.fullmatch(key.strip()) and (value or "=" in code):
            yield Setting("", key.strip(), value.strip(), number)

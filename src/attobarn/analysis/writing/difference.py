"""`DIFF.pdf`: the results that moved between two versions of a note, and the changed text."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from pydantic import RootModel

from attobarn.analysis.note import format
from attobarn.analysis.note.lint import cited_keys
from attobarn.analysis.note.markup import regions, without
from attobarn.analysis.note.spectra import bin_names
from attobarn.analysis.note.typeset import typeset
from attobarn.analysis.state.comparison import SHARE_OF_UNCERTAINTY
from attobarn.analysis.state.results import Outputs, Result
from attobarn.analysis.writing.documents import APPENDICES
from attobarn.files import load, parse_yaml, read_text, sha256
from attobarn.sandbox import Sandbox

_FRONT = re.compile(r"\s*--- *\n(.*?)\n[-.]{3} *\n", re.DOTALL)
_MACRO = re.compile(r"(?m)^\\(?:re)?(newcommand\W+(\w+).*)$")
_MARKUP = (
    (r"\{#[^}]*\}|\{-\}|\{\.unnumbered\}|(?<!\\)\*+|\\newpage", ""),
    (r"!\[", "Figure: "),
    (r"\]\((?:\./)?figures/[^)]*\)", ""),
    (r"\\([^\w\s])", r"\1"),
)
_REFERENCE = r"(?<![\w\\])@((?i:sec|fig|tbl|eq)):([\w:.-]*\w)"
_KINDS = {"sec": "Section", "fig": "Figure", "tbl": "Table", "eq": "Equation"}
# Two paragraphs that share less than this are shown whole, one after the other.
ALIKE = 0.4

type Words = tuple[str, ...]


def _words(text: str) -> Words:
    """Each as literal Markdown. A formula is one word."""
    joined = ""
    for kind, _, content in regions(text):
        if kind == "math":
            joined += f"${re.sub(r'\s+', '\0', content.strip('$').strip())}$"
            continue
        for pattern, plain in _MARKUP if kind == "text" else (("`", ""),):
            content = re.sub(pattern, plain, content)
        joined += re.sub(
            r"[^ \t\n]+", lambda word: format.escape(word[0]).replace(" ", "\0"), content
        )
    return tuple(word.replace("\0", " ") for word in re.findall(r"[^ \t\n]+", joined))


def _numbers(note: str) -> dict[str, str]:
    """The number under which a note prints each label and each citation."""
    note = note.partition(APPENDICES)[0]
    prose, found = without(note, "code", "math"), dict[str, str]()
    ends = (at + len(text) for kind, at, text in regions(note) if kind == "math" and text[1] == "$")
    labels = {
        "fig": re.findall(r"\]\((?:\./)?figures/[^)]*\)(?:\{[^}#]*#fig:([^}\s]+))?", prose),
        "tbl": re.findall(r"(?m)^(?:[Tt]able)?: (?:(?:.|\n(?!\s*\n))*?\{#tbl:([^}\s]+))?", prose),
        "eq": [(re.findall(r"\A\s?\{#eq:([^}\s]+)", note[end:]) or [""])[0] for end in ends],
    }
    for kind, own in labels.items():
        found |= {f"{kind}:{label}": str(number) for number, label in enumerate(own, 1)}
    front = _FRONT.match(note)
    headings = re.findall(r"(?m)^(#+) (.*)", prose[front.end() if front else 0 :])
    top, counts = min((len(marks) for marks, _ in headings), default=1), list[int]()
    for marks, title in headings:
        label, depth = re.search(r"#(sec:[^}\s]+)", title), len(marks) - top
        if label or not re.search(r"\{(?:-|\.unnumbered)\}", title):
            *above, last = (counts + [0] * 6)[: depth + 1]
            counts = [*above, last + 1]
            found |= {label[1]: ".".join(map(str, counts))} if label else {}
    keys = (key for key in cited_keys(prose) if key.partition(":")[0].lower() not in _KINDS)
    return found | {key: str(number) for number, key in enumerate(keys, 1)}


def _in_words(note: str, numbers: dict[str, str]) -> str:
    def named(found: re.Match[str]) -> str:
        word, kind, label = found.groups()
        kind = kind.lower()
        return f"{word or _KINDS[kind]} {numbers.get(f'{kind}:{label}', f'“{label}”')}"

    word = r"(?:\b((?i:section|appendix|figure|fig\.|table|equation|eq\.)s?)[ ~])?"
    note = re.sub(r"\[(@(?i:sec|fig|tbl|eq):[^\]]*)\]", r"\1", note)
    note = re.sub(word + _REFERENCE, named, note)
    return re.sub(r"(?<=[\[ ])@(\w(?:[:.+/-]?\w)*)", lambda key: numbers.get(key[1], key[0]), note)


def _cells(row: str) -> str:
    return re.sub(r"(?<!\\) \| ", " · ", row.strip().strip("|"))


def _paragraphs(note: str) -> list[tuple[str, Words]]:
    """Each paragraph, item of a list and row of a table, with the heading that it stands under."""
    found: list[tuple[str, Words]] = []
    if front := _FRONT.match(note):
        parts = parse_yaml(front[1], as_text=True)
        found += [(key.capitalize(), _words(parts.get(key, ""))) for key in ("title", "abstract")]
    body = _MACRO.sub("", note[front.end() if front else 0 :].partition(APPENDICES)[0])
    section = "Before the first section"
    for block in re.split(r"\n\s*\n|\n(?=\||[-*] |#+ )|(?<=\|)\n", body):
        text = block.strip()
        if heading := re.match(r"#+ (.*)", text):
            section = " ".join(_words(heading[1]))
            text = f"Heading: {text[heading.start(1) :]}"
        if not re.fullmatch(r"[-|: ]*", text):
            found.append((section, _words(_cells(text) if text.startswith("|") else text)))
    return found


def _marked(old: Words, new: Words) -> str:
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    parts = []
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        gone, come = " ".join(old[old_start:old_end]), " ".join(new[new_start:new_end])
        if change == "equal":
            parts.append(come)
        else:
            parts += [f"~~{gone}~~" if gone else "", f"[{come}]{{.underline}}" if come else ""]
    return " ".join(filter(None, parts))


def _pairs(old: list[Words], new: list[Words]) -> Iterator[tuple[int | None, int | None]]:
    """The places of each paragraph that differs, before and after."""
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for _, done, end, first, last in (each for each in changes if each[0] != "equal"):
        for after in range(first, last):
            likeness = SequenceMatcher(None, b=new[after])
            for before in range(done, end):
                likeness.set_seq1(old[before])
                if likeness.quick_ratio() >= ALIKE and likeness.ratio() >= ALIKE:
                    yield from ((gone, None) for gone in range(done, before))
                    yield from ((None, come) for come in range(first, after))
                    yield before, after
                    done, first = before + 1, after + 1
                    break
        yield from ((gone, None) for gone in range(done, end))
        yield from ((None, come) for come in range(first, last))


def changed_text(old_note: str, new_note: str) -> list[str]:
    """Blocks of Markdown: the paragraphs that differ, under their headings."""
    # Both get the new numbers, or one added figure would change every later reference.
    gone = {label: f"{number} (old)" for label, number in _numbers(old_note).items()}
    numbers = gone | _numbers(new_note)
    old, new = (_paragraphs(_in_words(note, numbers)) for note in (old_note, new_note))
    blocks, shown = [], ""
    for before, after in _pairs([words for _, words in old], [words for _, words in new]):
        old_section, old_words = ("", ()) if before is None else old[before]
        new_section, new_words = ("", ()) if after is None else new[after]
        if (section := new_section or old_section) != shown:
            blocks.append(f"## {section} {{-}}")
            shown = section
        blocks.append(_marked(old_words, new_words))
    return blocks


def _shift(old: Result | None, new: Result | None) -> float | None:
    if old and new and old.unit == new.unit:
        match old.value, old.uncertainty, new.value:
            case int() | float() as before, float() as error, int() | float() as after if error:
                return (after - before) / error
    return None


def _by_bin(outputs: Outputs) -> dict[str, Result]:
    """The results, with each bin of a spectrum as one."""
    found = {}
    for name, result in outputs.results.items():
        if not result.edges:
            found[name] = result
            continue
        for ranges, each in zip(bin_names(result), result.elements(), strict=True):
            along = (f"{r} {a.unit}".strip() for r, a in zip(ranges, result.axes, strict=True))
            label = f"{name}, {', '.join(along)}"
            found[label] = each.model_copy(update={"description": ""})
    return found


def moved_results(old: Outputs, new: Outputs) -> list[list[str]]:
    """A row for each result that reads differently or has shifted, the measured ones first."""
    rows, (earlier, later) = [], map(_by_bin, (old, new))
    for name, result in (earlier | later).items():
        both = earlier.get(name), later.get(name)
        before, after = (format.markdown(each) if each else "–" for each in both)
        shift = _shift(*both)
        if before != after or abs(shift or 0) >= SHARE_OF_UNCERTAINTY:
            shown = "–" if shift is None else f"{shift:+.2f}".replace("-", "−")
            row = [format.with_math(result.description or name), before, after, shown]
            rows.append((result.kind not in ("measured", "limit"), -abs(shift or 0), row))
    return [row for *_, row in sorted(rows, key=lambda each: each[:2])]


def _outputs(folder: Path) -> Outputs:
    return Outputs(results=load(folder / "results.json", RootModel[dict[str, Result]]).root)


def _redrawn(old: Path, new: Path, note: str, figures: Path) -> Iterator[str]:
    names = re.findall(r"\(figures/([\w.+-]+)\.(?:png|pdf)\)", without(note, "code"))
    for name in dict.fromkeys(names):
        files = {"before": old / f"figures/{name}.png", "after": new / f"figures/{name}.png"}
        there = {when: file for when, file in files.items() if file.is_file()}
        if len(there) == 2 and len(set(map(sha256, there.values()))) == 1:
            continue
        for when, file in there.items():
            shutil.copyfile(file, figures / f"{when}-{name}.png")
            caption = (
                f"Figure {names.index(name) + 1} of the note, {when if len(there) == 2 else 'new'}."
            )
            yield f"![{caption}](figures/{when}-{name}.png)"


def write_difference(
    old: Path, new: Path, pdf: Path, *, label: str, date: str, sandbox: Sandbox
) -> None:
    """Each folder holds a version's `ANALYSIS_NOTE.md`, `results.json` and figures."""
    notes = [read_text(folder / "ANALYSIS_NOTE.md") for folder in (old, new)]
    columns = {"Result": 30, "Before": 20, "After": 20, "Shift": 6}
    caption = "The results that moved. A shift is in units of the earlier uncertainty."
    rows = moved_results(_outputs(old), _outputs(new))
    with tempfile.TemporaryDirectory(prefix="attobarn-difference-") as folder:
        redrawn = list(_redrawn(old, new, notes[1], Path(folder)))
        blocks = [
            "---\ntitle: Changes since the last version\nabstract: |\n  The program compared the "
            "two versions. Text that has gone is struck out, and new text is underlined. "
            "Paragraphs that are the same, and the program's own appendices, are left out. "
            "Sections, figures, tables and references have the numbers of the new version.\n---",
            *{name: f"\\{line}" for line, name in _MACRO.findall("\n".join(notes))}.values(),
            "# Results",
            format.captioned_table(columns, rows, caption) if rows else "No result has moved.",
            "# Text",
            *(changed_text(*notes) or ["The text is the same."]),
            *(["# Figures", *redrawn] if redrawn else []),
        ]
        typeset(
            "\n\n".join(blocks) + "\n",
            figures=Path(folder),
            bibtex="",
            notices=[],
            label=label,
            date=date,
            closing="",
            contents=False,
            pdf=pdf,
            sandbox=sandbox,
        )

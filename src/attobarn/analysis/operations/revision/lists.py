"""Splitting a text into comments: a list, a letter, or replies between quoted lines.

Only greetings, signatures and rules are left out. Whatever else is not an item becomes a comment
of its own, since a needless answer costs less than a lost remark.
"""

import re
import textwrap
from dataclasses import dataclass, field

from attobarn.analysis.state.comments import Comment

MAX_HEADING_WORDS = 8
MAX_SIGNATURE_LINES = 8

_PLACE = (
    r"(?:ll?|lines?|pp?|pages?|figs?|figures?|tab|tables?|secs?|sections?|eqs?|equations?|refs?"
    r"|app|appendix)\.? ?[(\[]?[A-Z]?\d[\d.]*[a-z]?[)\]]?(?: ?[-–,] ?[lL]?\d+)*"
)
_ITEM = re.compile(
    rf"""(?P<indent>\ *) (?:\#+\ +)? (?:\*\*)? (?:
        (?P<bullet> [-*+•–] )
      | (?P<place> (?:{_PLACE.replace(" ", r"\ ")}|title|abstract) ) (?:\*\*)? \ ?(?::|\ [-–—])
      | (?P<number> (?:(?:comment|question|point|[QC])\ ?|\#)\d{{1,3}} ) (?:\*\*)? [.):]?
      | [(\[]? (?P<plain> \d{{1,3}}(?:\.\d{{1,2}})? ) (?:[.)\]:/]|\.\)|\ [-–])
      | \(? (?P<letter> [a-z] | [ivx]{{1,4}} ) \)
    ) (?:\*\*)? (?:\ +|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_GREETING = re.compile(r"(?i)(dear|hi|hello|hey)\b( +[\w.'-]+,?){0,4}[,:!]?")
_FAREWELL = re.compile(
    r"(?i)(--|(with )?(best|kind|warm|many) (regards|wishes|thanks)|all the best|best|regards"
    r"|cheers|thanks|thank you|(yours )?sincerely|yours)([,.!] *(?-i:[A-Z][\w.-]* ?){0,3})?"
)
_POSTSCRIPT = re.compile(r"(?i)(p\.? ?)+s\b")
_CITES = re.compile(rf"(?i)\b(?:{_PLACE}|typos?\b|abstract\b|title\b)")
_RULE = re.compile(r"([-=_*~] ?){3,}")
_QUOTED = re.compile(r" {0,3}> ?(?! ?[\d.])|> (?=\d{1,3}[.)] )")


@dataclass
class _Piece:
    """`style` is the kind of an item's mark, and empty for a paragraph."""

    label: str = ""
    style: str = ""
    indent: int = 0
    number: float = 0
    quote: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        first, *rest = self.lines or [""]
        return f"{first.strip()}\n{textwrap.dedent('\n'.join(rest))}".strip()


def _item(line: str) -> _Piece | None:
    if not (match := _ITEM.match(line)) or not (style := match.lastgroup):
        return None
    mark = "" if style == "bullet" else match[style]
    number = float(mark) if style == "plain" else 0
    return _Piece(mark, style, len(match["indent"]), number, lines=[line[match.end() :]])


def _begins(item: _Piece, current: _Piece | None, *, after_gap: bool) -> bool:
    """Not if it is a part of the item before, or a wrapped line that starts with a number."""
    if current is None:
        return True
    if not current.style:
        wrapped = item.number > 1 and not after_gap
        return not wrapped or not current.lines or current.text.endswith(":")
    if item.style == current.style == "plain" and item.number == current.number + 1:
        return item.indent <= current.indent + 2
    if item.indent > current.indent + 1:
        return False
    if item.style == "plain" and current.style == "plain" and not after_gap:
        return item.number <= current.number + 3 or current.text.endswith((".", "?", "!"))
    return after_gap or item.style == current.style or item.style not in ("bullet", "letter")


def _heading(line: str, following: str, *, alone: bool) -> str:
    """The words of a line that only names what follows."""
    words = line.strip().strip("#*_: ")
    if len(words.split()) > MAX_HEADING_WORDS or line.startswith("  ") or words.endswith("?"):
        return ""
    marked = re.fullmatch(r"#+ .*|\*\*.*\*\*:?", line.strip()) or _RULE.fullmatch(following.strip())
    leads = _item(following) and (line.rstrip().endswith(":") or len(words.split()) <= 3)
    return words if alone and (marked or (leads and not words.endswith("."))) else ""


def _courtesies(lines: list[str]) -> list[int]:
    """The lines of the greeting, and of a signature at the end of the letter or before a PS."""
    written = [n for n, line in enumerate(lines) if line.strip() and not _QUOTED.match(line)]
    dropped = [n for n in written[:1] if _GREETING.fullmatch(lines[n].strip())]
    postscripts = [place for place, n in enumerate(written) if _POSTSCRIPT.match(lines[n].strip())]
    for end in (*postscripts[:1], None):
        last = written[:end][-MAX_SIGNATURE_LINES:]
        for place, number in enumerate(last):
            rest = [lines[n].strip() for n in last[place + 1 :]]
            if _FAREWELL.fullmatch(lines[number].strip()) and all(map(_is_of_signature, rest)):
                dropped += last[place:]
                break
    return [number for number in sorted({*dropped}) if not _CITES.search(lines[number])]


def _is_of_signature(line: str) -> bool:
    """A name or an address has few words in lower case, and a remark many."""
    plain = re.findall(r"(?<![\w@./-])[a-z]{3,}(?![\w@/-]|\.\w)", line)
    is_remark = _item(line) or line.endswith("?") or _POSTSCRIPT.match(line)
    return not is_remark and len(set(plain) - {"for", "the", "and", "behalf"}) < 2


def _pieces(lines: list[str]) -> list[_Piece]:
    pieces: list[_Piece] = []
    current: _Piece | None = None
    after_gap, fenced = True, False
    filled = iter([line for line in lines if line.strip()][1:])
    for line in lines:
        following = next(filled, "") if line.strip() else ""
        is_fence = line.lstrip().startswith("```")
        if current and (fenced or is_fence or not line.strip()):
            current.lines.append(line)
        elif not line.strip() or _RULE.fullmatch(line.strip()):
            pass
        elif quoted := _QUOTED.match(line):
            if current is None or current.text or current.style:
                pieces.append(current := _Piece())
            current.quote.append(line[quoted.end() :])
        elif (item := _item(line)) and _begins(item, current, after_gap=after_gap):
            item.quote = pieces.pop().quote if current and not current.lines else []
            pieces.append(current := item)
        elif not item and (words := _heading(line, following, alone=after_gap)):
            pieces.append(_Piece(words, "heading"))
            current = None
        elif current and not (after_gap and current.text and not line.startswith("  ")):
            current.lines.append(line)
        else:
            pieces.append(current := _Piece(lines=[line]))
        fenced ^= is_fence
        after_gap = not line.strip() or bool(_RULE.fullmatch(line.strip()))
    return pieces


def _joined(pieces: list[_Piece]) -> list[_Piece]:
    """Paragraphs between two items that count on belong to the first."""
    kept: list[_Piece] = []
    last = 0
    for piece in pieces:
        between = kept[last + 1 :] if piece.number else []
        if between and kept[last].number and piece.number == kept[last].number + 1:
            for part in between:
                kept[last].lines += ["", *part.lines]
                kept[last].quote += part.quote
            del kept[last + 1 :]
        if piece.style:
            last = len(kept)
        kept.append(piece)
    return kept


def split_comments(text: str, source: str, author: str = "") -> list[Comment | str]:
    """The comments, and after them the lines that were left out."""
    text = textwrap.dedent("\n".join(text.replace("\xa0", " ").expandtabs(4).splitlines()))
    dropped = _courtesies(lines := text.split("\n"))
    pieces = _joined(_pieces(["" if n in dropped else line for n, line in enumerate(lines)]))
    comments: list[Comment | str] = []
    heading = ""
    for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
        quote = "\n".join(piece.quote).strip()
        if piece.style == "heading":
            is_title = not heading and not comments and following and following.style == "heading"
            heading = piece.label
            if not is_title and not (following and following.text):
                comments.append(Comment(source=source, author=author, text=heading))
        elif piece.text:
            label = ", ".join(filter(None, [heading, piece.label]))
            comments.append(
                Comment(source=source, author=author, label=label, text=piece.text, quote=quote)
            )
        elif quote:
            # Nothing answers these lines, so they may be comments that were passed on.
            comments += split_comments(re.sub(r"(?m)^[> ]*> ?", "", quote), source)
    return [*comments, *(lines[number].strip() for number in dropped)]

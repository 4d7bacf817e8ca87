"""Reading comments as people send them: in text or Markdown, as an e-mail, or in a PDF."""

import email.policy
import re
from collections.abc import Callable, Iterator, Sequence
from email import message_from_bytes
from email.message import EmailMessage, MIMEPart
from email.utils import parseaddr
from pathlib import Path

from attobarn.analysis.operations.revision.annotations import read_annotations
from attobarn.analysis.operations.revision.lists import split_comments
from attobarn.analysis.state.comments import Comment
from attobarn.errors import UsageError

MAX_FILE_BYTES = 200 * 2**20
MAX_CHARACTERS = 1_000_000
MAX_COMMENTS = 1000
MAX_FORWARDS = 10
_HEADER = r"(?:From|To|Cc|Subject|Date|Sent|Reply-To):[^\n]*\n(?:[ \t]+\S[^\n]*\n)*"
# What a mail program shows above a message, and above one that is forwarded.
_HEADERS = re.compile(rf"(?:^-+ ?\w+ message ?-+\s*)?^(?:{_HEADER}){{2,}}", re.I | re.M)
_ATTRIBUTION = re.compile(r"(?m)^On .{5,200} wrote:$")


def _sender(header: str) -> str:
    """The name alone, since the responses are passed on."""
    name, address = parseaddr(header)
    return name or (address.partition("@")[0] if "@" in header else header.strip())


def _in_text(text: str, source: str, author: str = "") -> Iterator[Comment | str]:
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{source} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    text = _ATTRIBUTION.sub("", "\n".join(text.splitlines()) + "\n")
    done = 0
    for headers in _HEADERS.finditer(text):
        yield from split_comments(text[done : headers.start()], source, author)
        named = re.search(r"(?im)^From:(.*)", headers[0])
        done, author = headers.end(), _sender(named[1]) if named else ""
    yield from split_comments(text[done:], source, author)


def _in_mail(mail: MIMEPart, source: str, author: str, depth: int) -> Iterator[Comment | str]:
    if depth > MAX_FORWARDS:
        raise UsageError(f"{source} is nested more than {MAX_FORWARDS} deep. Save its text alone.")
    author = _sender(mail.get("From", "")) or author
    kind, name = mail.get_content_type(), mail.get_filename()
    if kind == "multipart/alternative" and (body := mail.get_body(("plain",))):
        yield from _in_mail(body, source, author, depth + 1)
    elif mail.is_multipart():
        for part in mail.iter_parts():
            yield from _in_mail(part, source, author, depth + 1)
    elif kind in ("text/plain", "text/markdown"):
        try:
            text = mail.get_content()
        except LookupError:
            raise UsageError(f"{source} has an unknown encoding. Save its text as UTF-8.") from None
        yield from _in_text(text, source, author)
    elif (content := mail.get_content())[:5] == b"%PDF-":
        yield from read_annotations(content, f"{name} in {source}")
    elif not kind.endswith("-signature"):
        raise UsageError(
            f"{source} holds {name or 'a part'} of type {kind}, which cannot be read and may hold "
            "comments. Save the message, and any comments in that part, as plain text."
        )


def _in_file(path: Path) -> Sequence[Comment | str]:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    if content.startswith(b"%PDF-"):
        return read_annotations(content, path.name)
    head = re.split(rb"\r?\n\r?\n", content[:100_000], maxsplit=1)[0]
    if re.search(rb"(?im)^(MIME-Version: 1|Message-ID: *<|Content-Type: *\w+/)", head):
        mail = message_from_bytes(content, EmailMessage, policy=email.policy.default)
        return list(_in_mail(mail, path.name, "", 0))
    if content.startswith((b"PK\3\4", b"{\\rtf", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a word processor's file. Save it as plain text in UTF-8.")
    try:
        return list(_in_text(content.decode("utf-8-sig"), path.name))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is neither a PDF nor UTF-8 text. Save it as UTF-8.") from None


def read_comments(
    paths: Sequence[Path], left_out: Callable[[list[str]], None] = lambda _: None
) -> list[Comment]:
    """All that the files hold, in order. A file that gives no comment is refused.

    `left_out` is given the lines of each file that were taken for greetings and signatures.
    """
    comments = []
    for path in {path.resolve(): path for path in paths}.values():
        read = _in_file(path)
        left_out([each for each in read if isinstance(each, str)])
        if not (found := [each for each in read if isinstance(each, Comment)]):
            raise UsageError(f"{path} holds no comment.")
        comments += found
    if len(comments) > MAX_COMMENTS:
        raise UsageError(
            f"These are {len(comments):,} comments, and one revision takes {MAX_COMMENTS:,}."
        )
    return comments

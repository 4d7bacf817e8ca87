"""Turns job.json into note.pdf or latex.json. Runs in the tools image, in a copy of this folder."""

import json
import re
import subprocess
import sys
import unicodedata
from pathlib import Path
from typing import Any

import bibtex
import typst

FONTS = typst.Fonts(include_system_fonts=False)
GIVEN = ("bibtex", "closing", "byline", "label", "status", "signed")


def unprintable(characters: list[str]) -> list[str]:
    """Those that no bundled font has. Typst reports them only when it writes PDF/A."""
    probe = "#set document(date: datetime(year: 2000, month: 1, day: 1))\n#sys.inputs.text"
    try:
        typst.compile(
            probe.encode(),
            sys_inputs={"text": "x" + " x".join(characters)},
            font_paths=FONTS,
            pdf_standards=["a-2b"],
        )
    except typst.TypstError:
        if len(characters) <= 1:
            return characters
        half = len(characters) // 2
        return unprintable(characters[:half]) + unprintable(characters[half:])
    return []


def check_characters(job: dict[str, Any]) -> None:
    """Refuse unprintable characters in the note; name them in text its author cannot change."""
    given = {part: json.dumps(job[part], ensure_ascii=False) for part in GIVEN}
    unusual = set(re.findall(r"[^ -~\s]", "".join([job["markdown"], *given.values()])))
    for character in unprintable(sorted(unusual)):
        code = f"U+{ord(character):04X}"
        if character in job["quoted"]:
            job["markdown"] = job["markdown"].replace(character, f"⟨{code}⟩")
        if found := re.search(f".{{0,40}}{character}.{{0,40}}", job["markdown"]):
            name = unicodedata.name(character, "unnamed")
            sys.exit(f"- No font has {code} ({name}) in: {found[0]}\n  Write it in words or math.")
        given = {part: text.replace(character, f"⟨{code}⟩") for part, text in given.items()}
    job |= {part: json.loads(text) for part, text in given.items()}


def check_figures(folder: Path) -> None:
    """Name the figure that Typst cannot read, which its own message does not."""
    for file in sorted(folder.iterdir()):
        try:
            typst.Compiler(root=Path(), font_paths=FONTS).compile(f'#image("{file}")'.encode())
        except typst.TypstError as error:
            sys.exit(f"- {file} cannot be read: {error.message}\n  Draw and save it again.")


def main() -> None:
    file = Path("job.json")
    job = json.loads(file.read_bytes())
    is_pdf = job["target"] == "typst"
    if is_pdf:
        check_characters(job)
    job["entries"] = bibtex.parse(job["bibtex"])
    file.write_bytes(json.dumps(job, ensure_ascii=False).encode())
    # The heap limit stops macros that expand without end.
    command = ["pandoc", "lua", "convert.lua", "+RTS", "-M1G", "-RTS"]
    if subprocess.run(command, check=False).returncode:
        sys.exit(1)
    if not is_pdf:
        return
    try:
        typst.compile("note.typ", output="note.pdf", root=".", font_paths=FONTS)
    except typst.TypstError as error:
        check_figures(Path("figures"))
        sys.exit(f"- Typst stopped here; write it more simply:\n{error.diagnostic}")


if __name__ == "__main__":
    main()

"""The pages of a round's typeset note, as pictures."""

import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from attobarn.analysis.blinding.mounts import WORK, tools_sandbox
from attobarn.analysis.state.folder import Round
from attobarn.errors import AttobarnError
from attobarn.sandbox import Mount

MAX_PAGES = 40
# Typst places a page of a PDF as it does any picture, and fails on one that is not there.
SCRIPT = f"""
import typst
fonts = typst.Fonts(include_system_fonts=False)
for n in range(1, {MAX_PAGES + 1}):
    page = f'#set page(width: auto, height: auto, margin: -1.5cm)\\n#image("note.pdf", page: {{n}})'
    try:
        typst.compile(page.encode(), f"{{n:02}}.png", root=".", font_paths=fonts, ppi=100)
    except typst.TypstError:
        if n == 1:
            raise
        break
"""


def pages_of(round_: Round) -> dict[str, bytes]:
    """They are also left in the folder `pages`, beside the note."""
    with tempfile.TemporaryDirectory(prefix="attobarn-pages-") as folder:
        work = Path(folder)
        shutil.copyfile(round_.rendered / f"{round_.phase.note}.pdf", work / "note.pdf")
        mounts = [Mount(work, WORK, writable=True)]
        sandbox = replace(tools_sandbox(round_.analysis), mounts=mounts, workdir=WORK)
        outcome, output = sandbox.capture(f"python -c {shlex.quote(SCRIPT)}", timeout=300)
        if outcome.status or outcome.timed_out:
            reason = output.decode(errors="replace")[-500:]
            raise AttobarnError(f"The note's pages cannot be drawn: {reason}")
        (work / "note.pdf").unlink()
        shutil.copytree(work, round_.rendered / "pages", dirs_exist_ok=True)
        return {f"page {int(path.stem)}": path.read_bytes() for path in sorted(work.iterdir())}

"""Take the pictures of the REPL and the TUI that docs/agent.md shows.

The program, the terminal and the commands are real. The model's replies are scripted here, and
the events are random numbers.
"""

import html
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import uproot

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT / "tests"))

from support.model_server import call, say  # noqa: E402
from support.terminal import Desk, Terminal  # noqa: E402

EVENTS = {"toy_a.root": 1200, "toy_b.root": 800}
COUNT = """python -c "
import glob, uproot
for name in sorted(glob.glob('*.root')):
    print(name, uproot.open(name)['Events'].num_entries)\""""
ANSWER = """The two files hold **2,000 events**. To read them together:

```python
events = uproot.concatenate({"toy_*.root": "Events"}, ["mass"])
```"""
BROWSER = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", "--no-proxy-server"]
BROWSER += ["--host-resolver-rules=MAP * ~NOTFOUND"]
COLOURS = {"brown": "#e5c07b", "cyan": "#56b6c2", "green": "#98c379", "red": "#e06c75"}
COLOURS |= {"blue": "#61afef", "magenta": "#c678dd", "black": "#121212", "white": "#dcdcdc"}


def colour(name: str, usual: str) -> str:
    return usual if name == "default" else COLOURS.get(name.removeprefix("bright"), f"#{name}")


def photograph(terminal: Terminal, path: Path) -> None:
    for _ in range(20):
        terminal.read()
    screen, cells = terminal.screen, []
    for y in range(screen.lines):
        for cell in (screen.buffer[y][x] for x in range(screen.columns)):
            pair = [colour(cell.fg, "#dcdcdc"), colour(cell.bg, "#121212")]
            ink, paper = pair[::-1] if cell.reverse else pair
            font = f"font-weight:{700 if cell.bold else 400};"
            font += "font-style:italic" * cell.italics
            style = f"color:{ink};background:{paper};{font}"
            cells.append(f'<span style="{style}">{html.escape(cell.data)}</span>')
    grid = f"display:grid;margin:0;grid-template-columns:repeat({screen.columns},9px);"
    grid += "font:15px/19px 'DejaVu Sans Mono',monospace;background:#121212;padding:10px"
    size = f"--window-size={9 * screen.columns + 20},{19 * screen.lines + 20}"
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "page.html")
        page.write_text(f'<meta charset="utf-8"><body style="margin:0"><pre style="{grid}">')
        with page.open("a", encoding="utf-8") as stream:
            stream.writelines(cells)
        options = [*BROWSER, f"--user-data-dir={scratch}/profile", size, f"--screenshot={path}"]
        subprocess.run([*options, page.as_uri()], check=True, capture_output=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Desk(Path(scratch)) as desk:
        for name, count in EVENTS.items():
            with uproot.recreate(desk.work / name) as file:
                file.mktree("Events", {"mass": np.random.default_rng(1).normal(91, 3, count)})
        model = ("--model", "openai:gpt-6.1-terra")
        question = "How many events are in these ROOT files?"
        counting = call(("bash", {"command": COUNT}))

        desk.script += [counting, say(ANSWER)]
        with desk.terminal("repl", *model, rows=25, columns=96) as terminal:
            terminal.at("›")
            terminal.child.send("\x0c")  # Ctrl-L: the greeting names the temporary folder.
            terminal.enter(question)
            terminal.enter("", "?")
            terminal.see("concatenate")
            terminal.at("›")
            terminal.child.send("/mo")
            terminal.see("Change the model")
            photograph(terminal, PROJECT / "docs/repl.png")

        thinking = "The uproot skill says to look before reading, so I only count the entries."
        desk.script += [
            call(("load_skill", {"name": "uproot"})),
            counting | {"reasoning_content": thinking, "content": "I will open **each file**."},
        ]
        with desk.terminal("run", *model, question, rows=17, columns=96) as terminal:
            terminal.see("Enter approves")
            photograph(terminal, PROJECT / "docs/tui.png")


if __name__ == "__main__":
    main()

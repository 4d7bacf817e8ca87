"""What MkDocs needs to build the site from the manual as it lies in the repository.

The site has the repository's own paths, so links work in both. The README is its front page, and
the README's table of the manual is its navigation.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

PROJECT = Path(__file__).resolve().parents[1]
LINK = r"\[([^\]]*)\]\(([^)#:]+)[^):]*\)"


def linked(pages: list[Path]) -> list[Path]:
    """These files, and every file of the repository that their links lead to."""
    found = list(pages)
    for page in found:
        for _, name in re.findall(LINK, page.read_text()) if page.suffix == ".md" else ():
            target = (page.parent / name).resolve()
            if target.is_file() and target.is_relative_to(PROJECT) and target not in found:
                found.append(target)
    return found


def on_config(config: MkDocsConfig) -> None:
    manual = (PROJECT / "README.md").read_text().partition("\n## Manual\n")[2]
    groups = re.findall(r"(?m)^\| ([^|]+) \| (\[.*) \|$", manual)
    config.nav = [{"attobarn": "README.md"}]
    config.nav += [{group: [{a: b} for a, b in re.findall(LINK, row)]} for group, row in groups]
    pages = [f"docs/{page.name}" for page in sorted(PROJECT.glob("docs/*.md"))]
    if rest := [page for page in pages if f"({page})" not in manual]:
        config.nav.append({"More": rest})


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    own = linked([PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.*"))])
    paths = (path.relative_to(PROJECT).as_posix() for path in own)
    return Files([*theme, *(File(path, str(PROJECT), config.site_dir, False) for path in paths)])


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """In a table, GitHub needs a backslash before a bar in code, and MkDocs would print it."""
    if page.is_homepage:
        page.meta["hide"] = ["navigation", "toc"]

    def in_row(row: re.Match[str]) -> str:
        return re.sub(r"`[^`]*`", lambda code: code[0].replace("\\|", "|"), row[0])

    return re.sub(r"(?m)^\|.*", in_row, markdown)

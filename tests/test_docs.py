"""The manual and the help, against the program."""

import re
import runpy
import shlex
import subprocess
import sys
from urllib.parse import urlsplit

import click
import pytest
import yaml
from support.manual import PAGES, PROJECT, blocks

import attobarn
from attobarn.analysis.state.config import make_config
from attobarn.assistant.agents import read_profile
from attobarn.campaign.config import Bucket, System
from attobarn.campaign.config import Config as CampaignConfig
from attobarn.cli.main import cli
from attobarn.index import catalog


def command_lines(text):
    """The arguments of each call of attobarn in a shell script."""
    found = re.findall(r"(?m)(?:^|[|&]|Example:) *attobarn ([^\n]*)", text.replace("\\\n", " "))
    return [shlex.split(re.split(r" (?:&|<<|>) ?(?=[^']*$|')", line)[0], True) for line in found]


def parse(words):
    """Read a command line as the program would, up to the values, which name absent files."""
    command, context = cli, None
    while True:
        context = click.Context(command, parent=context, **command.context_settings)
        _, words, _ = command.make_parser(context).parse_args(list(words))
        if not (isinstance(command, click.Group) and words):
            assert not words
            return
        _, command, words = command.resolve_command(context, words)


def commands(command=cli, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


def test_a_wrong_command_line_would_be_noticed():
    for line in ("attobarn analysis run --no-such", "cat x | attobarn campaign lst"):
        with pytest.raises(click.UsageError):
            parse(*command_lines(line))


def test_the_manuals_commands_are_the_programs():
    lines = [w for page in PAGES for text in blocks(page, "sh|bash") for w in command_lines(text)]
    assert len(lines) > 25
    for words in lines:
        parse(words)


def test_every_help_has_an_example_that_the_program_reads():
    for path, command in commands():
        if command.hidden:
            continue
        text = f"{command.help}\n{command.epilog or ''}"
        examples = command_lines(re.sub(r"\b[A-Z_]+=\w+ ", "", text))
        assert examples or '"attobarn"' in text, path
        for words in examples:
            parse(words)


def test_whatever_lists_can_give_json():
    listing = ("list", "status", "catalog", "results", "references", "doctor")
    for path, command in commands():
        if path and path[-1].startswith(listing):
            assert any("--json" in option.opts for option in command.params), path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_the_reference_is_that_of_the_code():
    pages = runpy.run_path(str(PROJECT / "scripts/reference.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert stale == [], "Run `scripts/pixi run reference`."


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", folder], cwd=PROJECT, check=True)
    return folder


@pytest.mark.xdist_group("site")
def test_the_site_opens_on_the_readme_and_leads_to_every_page(site):
    front = (site / "index.html").read_text()
    assert "A question and your data go in" in front
    assert [page.name for page in PAGES[2:] if f'"docs/{page.stem}.html"' not in front] == []
    assert "<code>{{ mass | bare }}</code>" in (site / "docs/numbers.html").read_text()


@pytest.mark.xdist_group("site")
def test_the_sites_search_finds_a_setting_and_asks_no_other_host(site, visit):
    seen, host = visit(site / "404.html"), "http://manual.test/"
    seen.requests.clear()
    seen.page.route(
        f"{host}**", lambda route: route.fulfill(path=site / urlsplit(route.request.url).path[1:])
    )
    seen.page.goto(f"{host}index.html?q=filter_efficiency")
    seen.page.locator(".md-search-result a[href*='settings.html']").first.wait_for()
    assert [url for url in seen.requests if url.startswith("http") and host not in url] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/python.md", attobarn.__all__),
        ("docs/campaigns.md", CampaignConfig.model_fields.keys() - {"format"}),
        ("docs/campaigns.md", System.model_fields | Bucket.model_fields),
    ],
)
def test_every_public_name_and_setting_is_described(page, names):
    text = (PROJECT / page).read_text()
    assert [name for name in names if not re.search(rf'[`".]{name}\b', text)] == []


def test_the_manuals_files_open(tmp_path, monkeypatch):
    docs = PROJECT / "docs"
    (tmp_path / "logs.md").write_text(*blocks(docs / "agent.md", "markdown"))
    assert read_profile(tmp_path / "logs.md").max_turns == 10

    (tmp_path / "catalog.toml").write_text(*blocks(docs / "index.md", "toml"))
    monkeypatch.setenv("HEP_INDEX_CATALOG", str(tmp_path / "catalog.toml"))
    package, version = catalog.select("mycode", None)
    assert package.address(version) == "https://example.org/mycode-1.1.tar.gz"

    settings = yaml.safe_load(*blocks(docs / "index.md", "yaml"))
    config = make_config({"name": "a", "type": "search", **settings})
    assert [codebase.name for codebase in config.codebases] == ["pyhf", "pythia8"]

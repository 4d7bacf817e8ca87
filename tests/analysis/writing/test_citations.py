"""References and the search tool, against a stand-in for INSPIRE."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.analyst import User
from support.inspire import stand_in

from attobarn.agent.tools.base import ToolError
from attobarn.analysis.note import matching
from attobarn.analysis.note.assets.bibtex import parse
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.records import NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing import citations
from attobarn.analysis.writing.literature import literature_tools
from attobarn.errors import UsageError
from attobarn.inspire import client, lookups
from attobarn.models import relay
from attobarn.models.spool import Spool

TITLE = "title = {Asymptotic formulae for likelihood-based tests of new physics}"
COWAN = f"{TITLE}, eprint = {{1007.1727}}"
ZPRIME = "eprint = {hep-ex/0000001}, title = "


@pytest.fixture
def server(monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv(lookups.VARIABLE)
    with stand_in() as server:
        monkeypatch.setattr(client, "ADDRESS", server.url)
        yield server


@pytest.fixture
def make(server, tmp_path):
    def analysis(**settings):
        given = {"name": "a", "type": "search", "inspire": server.url} | settings
        write_config(tmp_path / "analysis.yaml", make_config(given))
        return Analysis(tmp_path)

    return analysis


def note(*entries):
    bibtex = "".join(f"@article{{k{n}, {fields}}}\n" for n, fields in enumerate(entries))
    return NoteDraft(template="".join(f"[@k{n}]." for n in range(len(entries))), bibtex=bibtex)


def resolve(analysis, draft, said=None, **options):
    citations.look_up(analysis, draft, [].append if said is None else said.append, **options)
    return [standing.remark for standing in citations.standings(analysis, draft).values()]


def search(analysis, **arguments):
    (tool,) = literature_tools(analysis)
    return tool.run(arguments).text


@pytest.mark.parametrize(
    ("fields", "remark"),
    [
        (COWAN, "Resolved: INSPIRE record 11."),
        (f"{TITLE}, eprint = {{arXiv:1007.1727v3}}, year = 2010", "Resolved"),
        (f"{TITLE}, doi = {{https://doi.org/10.1140/EPJC/s10052-011-1554-0}}", "Resolved"),
        (f"{TITLE}, author = {{G. Cowan}}, journal = {{EPJ}}, volume = {{C71}}", "Resolved"),
        ("title = {{R}eview of particle physics}, author = {{Particle Data Group}}", "Resolved"),
        (ZPRIME + r"{Search for $Z' \rightarrow \mu\mu$ at 8\,\TeV}", "Resolved"),
        (ZPRIME + r"{Search for Z′→μμ at √s = 8 TeV}, author = {T. Sj{\"o}strand}", "Resolved"),
        (ZPRIME + r"{Search for $Z' \to \mu\mu$ at 7 TeV}", "is that of INSPIRE record 33"),
        (ZPRIME + r"{Search for $Z \to \mu\mu$ at 8 TeV}", "“Search for Z′→μμ at 8 TeV”"),
        (ZPRIME + r"{Search for $Z' \to \tau\tau$ at 8 TeV}", "Unverified: its identifier"),
        ("title = {Review of Particle Physics}, eprint = {1007.1727}", "“Asymptotic formulae"),
        (f"{COWAN}, title = {{The title that is printed}}", "Unverified: its identifier"),
        ("eprint = {1007.1727}", "Unverified: its identifier"),
        (f"{COWAN}, author = {{CMS Collaboration}}, year = 2015", "out its authors or year."),
        (f"{COWAN}, author = {{Cowan}}, collaboration = {{CMS}}", "bear out its authors."),
        (f"{COWAN}, journal = {{The European Physical Journal C}}", "Resolved"),
        (f"{COWAN}, journal = {{arXiv preprint}}", "Resolved"),
        (f"{COWAN}, journal = {{Phys. Rev. D}}", "its journal."),
        (f"{COWAN}, journal = {{EPJ}}, volume = 17, pages = {{15--54}}", "its volume or page."),
        (f"{COWAN}, doi = {{10.1000/other}}", "does not bear out its DOI."),
        (f"{TITLE}, eprint = {{1007.1727 or t anything}}", "Resolved"),
        (f"{TITLE}, eprint = {{soon}}", "does not bear out its arXiv number."),
        (f"{TITLE}, eprint = {{9912.99999}}", "Unverified: not found in INSPIRE."),
        ("title = {Asymptotic formulae}", "Unverified: not found in INSPIRE."),
        ("howpublished = {A portal}", "Unverified: not looked up."),
    ],
)
def test_a_reference_is_resolved_only_if_its_record_bears_it_out(make, fields, remark):
    (found,) = resolve(make(), note(fields))
    assert remark in found


def test_only_cited_entries_are_sent_and_each_once(make, server):
    draft = note(COWAN, COWAN)
    draft.bibtex += "@misc{uncited, title = {An internal draft}}"
    for setting in (server.url, server.url, False):
        assert resolve(make(inspire=setting), draft) == ["Resolved: INSPIRE record 11."] * 2
    assert [request["q"] for request in server.requests] == ["arxiv:1007.1727"]


def test_an_edited_entry_is_judged_anew_and_only_contradictions_are_warnings(make):
    resolve(make(), note(COWAN))
    (warning,) = citations.doubts(make(), note(f"{COWAN}, year = 1999", COWAN, "title = {Other}"))
    assert warning.startswith("The reference @k0: Unverified: INSPIRE record 11")


def test_the_tool_gives_entries_that_resolve(make, server):
    for query in ("t asymptotic formulae", "review", "arxiv:hep-ex/0000001"):
        text = search(make(), query=query, order="mostcited")
        (key,) = parse(text)
        (remark,) = resolve(make(), NoteDraft(template=f"[@{key}]", bibtex=text))
        assert remark.startswith("Resolved")
        assert "<math" not in text
        assert "Writer1," not in text
    assert server.requests[0]["sort"] == "mostcited"
    assert "Cited 7 times. An abstract about tests." in search(make(), query="asymptotic")
    assert search(make(), query="a&size=1000#b") == "No paper matches."
    assert (server.requests[-1]["q"], server.requests[-1]["size"]) == ("a&size=1000#b", "5")
    with pytest.raises(ToolError, match="at most 300 characters"):
        search(make(), query="x" * 301)


@pytest.mark.parametrize("fault", [503, b"<html>Sign in</html>", b'{"hits": 3}', "silence"])
def test_an_outage_costs_one_request_and_is_not_stored(make, server, monkeypatch, fault):
    server.faults, said = [fault], []
    draft = note(COWAN, "title = {Review of Particle Physics}")
    with monkeypatch.context() as patch:
        patch.setattr(client, "ANSWER_SECONDS", 0.3 if fault == "silence" else 60)
        assert resolve(make(), draft, said) == ["Unverified: not looked up."] * 2
    with pytest.raises(ToolError, match="Go on without it"):
        search(make(), query="review")
    assert len(server.requests) <= 1
    assert said[0].startswith("warning: 2 of the references were not put to INSPIRE")
    monkeypatch.setattr(client, "REST_SECONDS", 0)
    server.faults.clear()
    assert all(remark.startswith("Resolved") for remark in resolve(make(), draft))


def test_a_refused_query_is_no_outage(make, server):
    server.faults = [400]
    with pytest.raises(ToolError, match="refused this query"):
        search(make(), query="review")
    assert "Particle Data Group" in search(make(), query="review")


def test_the_rate_is_shared_and_a_429_is_waited_out(make, server, monkeypatch):
    monkeypatch.setattr(client, "WINDOW_SECONDS", 0.3)
    monkeypatch.setattr(client, "REQUESTS", 2)
    analysis = make()
    server.faults = [429]
    assert "Particle Data Group" in search(analysis, query="review")
    assert server.times[1] - server.times[0] >= 0.3
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda _: search(analysis, query="review"), range(5)))
    assert server.times[-1] - server.times[0] >= 3 * 0.3


def test_looking_up_stops_when_its_time_is_spent(make, server, monkeypatch):
    monkeypatch.setattr(citations, "BUDGET_SECONDS", -1)
    assert resolve(make(), note(COWAN)) == ["Unverified: not looked up."]
    assert not server.requests


@pytest.mark.parametrize(
    ("own", "variable", "model", "asks"),
    [
        (None, None, "cborg:m", True),
        (None, None, "replay:x", False),
        (None, None, "ollama:m", False),
        (None, None, "relay:x", False),
        (True, None, "replay:x", True),
        (None, "on", "ollama:m", True),
        (False, "on", "cborg:m", False),
        ("on", "OFF", "cborg:m", False),
    ],
)
def test_what_turns_it_on(make, server, monkeypatch, own, variable, model, asks):
    if variable:
        monkeypatch.setenv(lookups.VARIABLE, variable)
    analysis = make(inspire=own, model=model)
    resolve(analysis, note(COWAN))
    assert bool(server.requests) == asks
    assert bool(literature_tools(analysis)) == (asks or model == "relay:x")


def test_no_number_of_the_hidden_data_is_sent(make, server):
    (tool,) = literature_tools(make(), is_blind=False)
    for query in ("excess at 750 GeV", "mass 91.081", "3.4sigma", "m=2000 GeV", "peak 2012.5"):
        with pytest.raises(ToolError, match="Nothing was sent"):
            tool.run({"query": query})
    assert server.requests == []
    for query in ("arxiv:1007.1727 or hep-ex/0509008", "doi 10.1140/epjc/s1-0", "Run2 date 2012"):
        tool.run({"query": query})
    assert len(server.requests) == 3


def test_a_mistyped_setting_is_refused(make, monkeypatch):
    with pytest.raises(UsageError, match="inspire: give on, off, or a URL"):
        make(inspire="of")
    monkeypatch.setenv(lookups.VARIABLE, "localhost")
    with pytest.raises(UsageError, match=lookups.VARIABLE):
        literature_tools(make())


def test_the_relay_forwards_and_nobody_waits_once_it_has_stopped(make, server, tmp_path):
    analysis, spool = make(inspire=None, model="relay:spool"), Spool(tmp_path / "spool")
    stop = threading.Event()
    searches = lookups.forwarding(spool.folder, server.url, print)
    options = {"jobs": 1, "rate": None, "notify": print, "stop": stop, "beside": searches}
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(relay.serve, spool, SimpleNamespace(), **options)
        try:
            while not (lookups.is_forwarding(spool.folder) or serving.done()):
                stop.wait(0.02)
            assert "Cowan:2010js" in search(analysis, query="asymptotic")
            assert resolve(analysis, note(COWAN)) == ["Resolved: INSPIRE record 11."]
            server.faults = [502]
            with pytest.raises(ToolError, match="HTTP 502"):
                search(analysis, query="review")
        finally:
            stop.set()
    with pytest.raises(ToolError, match="nobody forwards it"):
        search(analysis, query="review")
    assert not list(spool.folder.rglob("*.json"))


def test_an_agent_searches_through_relay_serve(user, analyst):
    analyst.script["1-1-executor"] = [[("search_inspire", {"query": "t asymptotic"})]]
    with stand_in() as far, stand_in() as near:
        user.inspire = far.url
        serve = [sys.executable, "-m", "attobarn", "relay", "serve", "spool", "--model", "openai:x"]
        with subprocess.Popen(serve, cwd=user.folder, env=user.env) as serving:
            try:
                while not lookups.is_forwarding(user.folder / "spool") and serving.poll() is None:
                    time.sleep(0.05)
                node = User(user.folder, inspire=near.url)
                node.run("--model", "relay:spool", "--max-turns", "2", "--until", "1")
            finally:
                serving.terminate()
    assert "@article{Cowan:2010js," in analyst.results("1-1-executor")[0]
    assert (len(far.requests), near.requests) == (1, [])


def test_a_killed_relay_is_awaited_once(make, tmp_path, monkeypatch):
    sign = tmp_path / "spool" / lookups.SIGN
    sign.parent.mkdir(parents=True)
    sign.touch()
    for seconds in (0.1, 3600):
        monkeypatch.setattr(lookups, "WAIT_SECONDS", seconds)
        with pytest.raises(ToolError, match=r"no answer in 0\.1 s"):
            search(make(inspire=None, model="relay:spool"), query="review")
    assert list(sign.parent.iterdir()) == [sign]


def test_bibtex_as_people_write_it():
    text = """\ufeff% a remark with an address a@b.org\r
    @STRING{ plb = "Phys. " # {Lett.} }  @comment{x, title = {No}}
    @Article { a:1 ,\r\n TITLE = "The {"}Z{"} and Sj\\"o, x = 1",\r\n journal = PLB # " B",
      year=2012, note = {  }, }
    @misc{a:1, title = {Second}} @misc{open, title = {Never closed}"""
    title = 'The {"}Z{"} and Sj\\"o, x = 1'
    assert parse(text) == {"a:1": {"title": title, "journal": "Phys. Lett. B", "year": "2012"}}


PIECES = ["@a{k,", "@string{", "title", "doi", "eprint", "10.1000/", *'{}"=#,\\$ é1', " and "]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_bibliography_gives_valid_queries(text):
    for entry in parse(f"@a{{first, title = {text}}}{text}").values():
        if query := matching.query_for(entry):
            assert client.Query(words=query).words == query


@pytest.mark.parametrize(
    ("field", "text", "refused"),
    [
        ("title", "Observation of a new boson at a mass of 125 {GeV}", [False]),
        ("title", "Implications of the observed 125 GeV boson in 4 lepton events", [False]),
        ("title", r"A search with 36.1 fb$^{-1}$ at $\sqrt{s}=13$ {TeV} and PYTHIA 8.3", []),
        ("note", "Phys. Lett. B 716 (2012) 30; Erratum: Science 376, 170; accessed 2024-03-01", []),
        ("howpublished", r"Report number: 5200, v1.2, 8 TeV, \url{https://a.ch/?id=5.5}", []),
        ("pages", "30--61", []),
        ("title", r"A boson at $124.7 \pm 0.4$ GeV", [True, False]),
        ("title", "A boson at 124.93 GeV", [True]),
        ("title", r"A 3.2$\sigma$ excess", [True]),
        ("title", "We find 4417 events", [True]),
        ("note", "Our mass, 124.2 GeV, agrees", [True]),
        ("note", "with a signal strength of 1.3", [True]),
        ("howpublished", r"Internal note, efficiency 87\%", [True]),
        ("journal", "Fit with p = 0.03", [True]),
        ("abstract", "It is not printed: 5.0 sigma", []),
    ],
)
def test_a_result_typed_into_a_reference(field, text, refused):
    outputs = Outputs(
        results={
            "mass": {"kind": "measured", "value": 124.931, "uncertainty": 0.4},
            "lumi": {"kind": "input", "value": 36.1, "source": "The question"},
        }
    )
    note = NoteDraft(template="[@a]", bibtex=f"@misc{{a, {field} = {{{text}}}}}")
    assert [each[0] for each in citations.typed_numbers(note, outputs)] == refused
    assert len(citations.problems(note, outputs)) == sum(refused)

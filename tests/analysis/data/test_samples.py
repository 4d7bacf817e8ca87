import random

import pytest
from pydantic import ValidationError

from attobarn.analysis.data import syntax
from attobarn.analysis.data.building import secret_factor
from attobarn.analysis.data.listing import expand
from attobarn.analysis.data.samples import Sample, Scale, check_syntax, needs_copy
from attobarn.errors import UsageError


def sample(**settings):
    return Sample(**{"kind": "data", "files": ["a.csv"], **settings})


def test_files_folders_and_globs_get_unique_names(tmp_path):
    for name in ("2011/a.csv", "2012/a.csv", "2012/b.csv", "2012/.DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(sample(files=["2012", "2012/a.csv"]).resolve(tmp_path)) == ["a.csv", "b.csv"]
    assert sample(files=["*/a.csv"]).resolve(tmp_path) == {
        "2011_a.csv": tmp_path / "2011/a.csv",
        "2012_a.csv": tmp_path / "2012/a.csv",
    }
    with pytest.raises(UsageError, match="No file found"):
        sample(files=["*.root"]).resolve(tmp_path)


def test_only_observed_samples_are_blinded():
    with pytest.raises(ValidationError, match="only observed"):
        sample(kind="mc", blind="M > 1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("M >", "invalid syntax"),
        ("", "invalid syntax"),
        ("sqr(M) > 1", "did you mean 'sqrt'"),
        ("open('f')", "unknown function"),
        ("[x for x in M]", "not allowed"),
        ("M[1:2] > 0", "not allowed"),
        ("M^2 > 1", "not a power"),
        ("n > 1 & q < 0", "bind tighter"),
        ("130 < M < 121", "never true"),
        ("hypot(M) > 1", "takes 2"),
        ("-" * 500 + "M", "too deeply"),
    ],
)
def test_bad_expressions_name_their_cause(text, message):
    with pytest.raises(UsageError, match=message):
        check_syntax(sample(blind=text))


def test_definitions_may_not_be_circular():
    with pytest.raises(UsageError, match="defined by itself"):
        check_syntax(sample(define={"a": "b + 1", "b": "a"}))


def test_any_text_parses_or_is_refused():
    rng = random.Random(1)
    tokens = [*"M1.<>()[],&|~-*'\0", " and ", " not ", "sqrt", "column", "lambda:", "np.", "None"]
    for _ in range(3000):
        try:
            syntax.parse("".join(rng.choices(tokens, k=rng.randint(1, 7))))
        except UsageError as error:
            assert "In the expression" in str(error)


@pytest.mark.parametrize(
    ("settings", "view", "name", "expected"),
    [
        ({}, "blinded", "a.lhe", True),
        ({}, "full", "a.root", False),
        ({}, "full", "a.CSV.gz", True),
        ({"blind": "none"}, "blinded", "a.root", False),
        ({"blind": "none"}, "partial", "a.root", True),
        ({"columns": ["M"]}, "full", "a.root", True),
        ({"columns": ["M"]}, "full", "a.json", False),
        ({"kind": "mc"}, "partial", "a.csv", False),
        ({"kind": "mc", "preselect": "M > 1"}, "blinded", "a.parquet", True),
    ],
)
def test_needs_copy(settings, view, name, expected):
    assert needs_copy(sample(**settings), view, name) is expected


@pytest.mark.parametrize(
    ("settings", "exposes"),
    [
        ({"blind": ["x > 1", "d < 5"], "define": {"d": "M - 1"}}, False),
        ({"blind": "d < 5", "define": {"d": "M - 2"}}, True),
        ({"blind": "x > 1"}, True),
        ({}, False),
        ({"kind": "aux"}, True),
    ],
)
def test_which_samples_would_show_anothers_hidden_events(settings, exposes):
    assert sample(**settings).exposes(sample(blind="d < 5", define={"d": "M - 1"})) is exposes


def test_secret_factors_fill_their_range():
    blind = Scale(scale=["pt"], within=0.02)
    factors = [secret_factor(str(seed), "data", blind) for seed in range(500)]
    assert 0.98 <= min(factors) < 0.981 and 1.019 < max(factors) <= 1.02
    assert factors[0] == secret_factor("0", "data", blind) != secret_factor("0", "other", blind)
    assert "within 2%" in sample(blind=blind).describe_blinding()


@pytest.mark.parametrize("name", ["files.list", "files.txt"])
def test_a_file_list_holds_paths_globs_and_addresses(tmp_path, name):
    (tmp_path / "in").mkdir()
    for file in ("a b.csv", "c.root"):
        (tmp_path / "in" / file).touch()
    lines = ["\ufeff# 2012", "a b.csv ", "", "*.root", "root://host//2011/d.root"]
    (tmp_path / "in" / name).write_text("\r\n".join(lines))
    listed = sample(files=[f"in/{name}", "https://host/2012/d.root?download=1"])
    files = listed.resolve(tmp_path, fetched=False)
    assert list(files) == ["in_a b.csv", "in_c.root", "2011_d.root", "2012_d.root"]
    assert {tmp_path / path for path in listed.remote(tmp_path)} == set(list(files.values())[2:])
    with pytest.raises(UsageError, match="is not fetched"):
        listed.resolve(tmp_path)


def test_other_text_is_no_file_list(tmp_path):
    (tmp_path / "xsec.txt").write_text("# pb\n12.5 a.root\n")
    assert list(sample(files=["xsec.txt"]).resolve(tmp_path)) == ["xsec.txt"]
    (tmp_path / "files.txt").write_text("# moved\ngone.root\n")
    with pytest.raises(UsageError, match=r"files\.txt, line 2: No file found"):
        sample(files=["files.txt"]).resolve(tmp_path)


def test_a_folder_has_the_files_of_its_linked_folders_once(tmp_path):
    for name in ("data/2018/a.csv", "elsewhere/b.csv"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    for name, target in {"2017": "../elsewhere", "0latest": "2018", "up": "..", "me": "."}.items():
        (tmp_path / "data" / name).symlink_to(target)
    assert expand("data", tmp_path) == [tmp_path / "data/2017/b.csv", tmp_path / "data/2018/a.csv"]

    (tmp_path / "data/c.csv").symlink_to("/not/mounted.csv")
    for entry in ("data", "data/*.csv"):
        with pytest.raises(UsageError, match=r"c\.csv is a link to /not/mounted\.csv"):
            expand(entry, tmp_path)

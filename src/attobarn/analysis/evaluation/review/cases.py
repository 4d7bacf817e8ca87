"""The cases: two scripted analyses, and the edits that each put one mistake into one of them."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from attobarn.analysis.state.records import Finding
from attobarn.files import Strict, load, read_text

ASSETS = Path(__file__).with_name("assets")
RUN = 'set -e\nrm -rf "$BARN_OUTPUT"\npython code/main.py\n'


class Stage(Strict):
    """What a phase adds."""

    module: str = ""
    code: str = ""
    artifact: str
    log: str


class Promise(Strict):
    text: str
    due: str
    evidence: list[str]


class Script(Strict):
    settings: dict[str, Any]
    question: str
    bibtex: str
    commitments: list[Promise]
    phases: dict[str, Stage]
    note: str


class Work(Strict):
    """What the authors hand in at one phase."""

    code: dict[str, str]
    artifact: str
    commitments: str
    log: str
    note: str


class Edit(Strict):
    old: str
    new: str
    since: str = ""


class Case(Strict):
    """`data` are arguments of the analysis' simulation. With no `mistake`, the case is clean."""

    analysis: str
    phase: str
    data: dict[str, float] = {}
    mistake: str = ""
    signs: list[str] = []
    edits: list[Edit] = []

    @property
    def script(self) -> Script:
        return _script(self.analysis)

    def work(self, phase: str) -> Work:
        script, ids = self.script, list(self.script.phases)
        stages = {each: script.phases[each] for each in ids[: ids.index(phase) + 1]}

        def edited(text: str) -> str:
            for edit in self.edits:
                if not edit.since or edit.since in stages:
                    text = text.replace(edit.old, edit.new)
            return text

        modules = {stage.module: edited(stage.code) for stage in stages.values() if stage.module}
        main = '"""Runs every stage, in order."""\n\n' + "".join(f"import {m}\n" for m in modules)
        code = {"run.sh": RUN, "main.py": main, "tools.py": read_text(ASSETS / "tools.py.in")}
        promises = [
            {"id": f"C{number}", "text": each.text, "due": each.due, "status": "open"}
            | ({"status": "done", "evidence": each.evidence} if each.due in stages else {})
            for number, each in enumerate(script.commitments, 1)
        ]
        return Work(
            code=code | {f"{name}.py": text for name, text in modules.items()},
            artifact=edited(stages[phase].artifact),
            commitments=yaml.safe_dump(promises, sort_keys=False),
            log="\n".join(f"## Phase {each}\n\n{edited(s.log)}\n" for each, s in stages.items()),
            note=edited(script.note),
        )

    def is_named_by(self, finding: Finding) -> bool:
        """A match of words, and no judgement: a person should read the finding."""
        text = " ".join(f"{finding.problem} {finding.evidence} {finding.remedy}".split())
        return bool(self.signs) and all(re.search(sign, text, re.I) for sign in self.signs)


@cache
def _script(name: str) -> Script:
    return load(ASSETS / f"{name}.yaml", Script)


@cache
def cases() -> dict[int, Case]:
    listed = yaml.safe_load(read_text(ASSETS / "cases.yaml"))
    return {number: Case.model_validate(each) for number, each in enumerate(listed, 1)}

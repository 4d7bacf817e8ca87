"""Imported by the server from which steps are forked: it does once what each step would repeat."""

import gc
import importlib
import os

from attobarn.files import Strict
from attobarn.models import catalog

MODULES = ("attobarn.analysis.steps.launch", "attobarn.models.hosted", "platformdirs", "yaml")


def _build(kind: type[Strict]) -> None:
    for record in kind.__subclasses__():
        record.model_rebuild()
        _build(record)


def _prepare() -> None:
    # A scan of what is made here would make each fork copy its pages.
    os.register_at_fork(before=gc.freeze)
    for name in MODULES:
        importlib.import_module(name)
    _build(Strict)
    catalog.provider_names()  # This reads the table of models.
    importlib.import_module("attobarn.analysis.agents.briefs").compile_prompts()


_prepare()

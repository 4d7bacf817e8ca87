"""call_graph. Calls are resolved when they are asked for, so an edit touches one file's rows."""

from attobarn.index.queries.results import Result, heading
from attobarn.index.resolve.names import CALLABLE, DECLARATIONS, Names
from attobarn.index.resolve.table import TYPES, Call, Definition, family, nearest_to
from attobarn.index.store.schema import rows_of

MAX_DEFINITIONS = 10
MAX_PLACES = 5
CONSTRUCTORS = ("__init__", "__new__")


def call_graph(names: Names, name: str, direction: str, limit: int) -> list[Result]:
    found = names.locate(name)
    found = [each for each in found if each.kind in CALLABLE or each.kind in TYPES] or found
    # Overloads in one file share their calls, so they are one entry.
    groups: dict[tuple[int, str], list[Definition]] = {}
    for each in found:
        groups.setdefault((each.file.id, each.inner), []).append(each)
    results = []
    for first, *others in list(groups.values())[:MAX_DEFINITIONS]:
        result = heading(names, first)
        if others:
            result["overloads"] = [{"line": d.line, "signature": d.signature} for d in others]
        lists: dict[str, list[Result]] = {}
        if direction != "callers":
            lists["calls"] = _calls(names, first)
        if direction != "calls":
            lists["called_by"], possible = _callers(names, first)
            if possible:
                lists["possible_callers"], result["n_possible_callers"] = possible, len(possible)
        result |= {key: items[:limit] for key, items in lists.items()}
        if long := [f"{limit} of {len(each)} {key}" for key, each in lists.items() if each[limit:]]:
            result["more"] = f"Cut to {', '.join(long)}. Raise max_results."
        results.append(result)
    if len(groups) > MAX_DEFINITIONS:
        note = (
            f"Cut to {MAX_DEFINITIONS} of {len(groups)} definitions. find_symbol lists "
            "them all; give a qualified name, or `path/to/file:name`."
        )
        results[-1]["more"] = f"{results[-1].get('more', '')} {note}".strip()
    return results


def _targets(names: Names, call: Call) -> list[Definition] | None:
    """What a call may run: definitions before declarations, and near ones before far ones."""
    found = names.resolver(call.file.language).resolve(call.file, call.caller, call.callee)
    if not found or call.file.language == "Python":
        return found
    if not call.certain:
        found = [each for each in found if each.kind in CALLABLE]
    bodies = [each for each in found if each.kind not in DECLARATIONS] or found
    # The overloads of a method may be spread over several files, and are all the same method.
    if bodies and _owners(names, bodies[0]):
        return bodies
    return nearest_to(call.file, bodies)


def _owners(names: Names, found: Definition) -> list[Definition]:
    """The class that it is a member of."""
    return names.resolver(found.language).owners(found.file, found.scope)


def _is_one(names: Names, targets: list[Definition]) -> bool:
    """Whether the targets are one thing, and not a choice that is made at run or link time."""
    if len({(each.file.id, each.inner) for each in targets}) == 1:
        return True
    owners = {owner.id for each in targets for owner in _owners(names, each)}
    return len(owners) == 1 and len({each.name for each in targets}) == 1


def _calls(names: Names, found: Definition) -> list[Result]:
    made = (
        f"{found.inner}.__init__" if found.language == "Python" else f"{found.inner}::{found.name}"
    )
    calls = names.calls(
        "id BETWEEN ?1 AND ?2 AND caller IN (?3, ?4)",
        *rows_of(found.file.id),
        *(found.inner, made if found.kind in TYPES else found.inner),
    )
    results = []
    for call in sorted(calls, key=lambda call: call.line):
        targets = _targets(names, call)
        result: Result = {"callee": call.callee, "line": call.line, "n": call.n}
        if targets and _is_one(names, targets):
            result["target"] = names.qualname(targets[0])
            result["defined_at"] = _places(targets)
        elif targets:
            result["possible_targets"] = _places(targets)
            result["n_possible_targets"] = len(targets)
        if targets or call.certain:
            results.append(result)
    return results


def _places(targets: list[Definition]) -> list[str]:
    ordered = sorted(targets, key=lambda each: (each.file.path, each.line))
    return [f"{each.file.path}:{each.line}" for each in ordered[:MAX_PLACES]]


def _callers(names: Names, found: Definition) -> tuple[list[Result], list[Result]]:
    owners = _owners(names, found)
    resolver = names.resolver(found.language)
    constructs = bool(owners) and found.name in (*CONSTRUCTORS, owners[0].name)
    spellings = {found.name, *(owner.name for owner in owners if constructs)}
    spellings |= {alias for name in spellings for alias in names.links(name)[1]}
    # A call that resolves to a base's method may run this one, which overrides it.
    overridden = {
        each.id
        for owner in (owners if not constructs else [])
        for base in resolver.lineage(owner)[1:]
        for each in resolver.member(base, found.name) or []
    }
    same = {each.id for each in names.at(found.file, found.scope, found.name)} | {found.id}
    same |= {owner.id for owner in owners if constructs}
    sure: list[Call] = []
    possible: list[Call] = []
    for call in (call for name in spellings for call in names.calls("leaf = ?1", name)):
        if family(call.file.language) != family(found.language):
            continue
        targets = _targets(names, call)
        if targets is None:
            on_object = "." in call.callee
            fits = on_object if owners and not constructs else not on_object or not found.scope
            by_name = not call.callee.endswith(CONSTRUCTORS) or not call.callee.startswith("super")
            if fits and by_name and (call.certain or found.kind in ("function", "entry")):
                possible.append(call)
        elif any(each.id in same for each in targets):
            (sure if _is_one(names, targets) else possible).append(call)
        elif any(each.id in overridden for each in targets) and not _is_static(call):
            possible.append(call)
    if found.language == "Fortran":  # C reaches Fortran under the name with an underscore.
        linked = names.calls("leaf = ?1", f"{found.name}_")
        possible += [call for call in linked if family(call.file.language) == "C++"]
    return _listed(names, sure), _listed(names, possible)


def _is_static(call: Call) -> bool:
    """Whether the call names the class whose method it wants."""
    return "::" in call.callee or call.callee.startswith("super()")


def _listed(names: Names, calls: list[Call]) -> list[Result]:
    return [
        {
            "caller": names.qualify(call.file, call.caller) or call.file.path,
            "callee": call.callee,
            "path": names.path(call.file),
            "line": call.line,
        }
        for call in sorted(calls, key=lambda call: (call.file.path, call.line))
    ]

"""call_graph. Calls are resolved when they are asked for, so an edit touches one file's rows."""

from collections import Counter

from attobarn.index.languages.base import BEHIND
from attobarn.index.queries.results import Result, heading
from attobarn.index.resolve.fortran import FRONTS
from attobarn.index.resolve.generics import declared
from attobarn.index.resolve.names import CALLABLE, DECLARATIONS, Names
from attobarn.index.resolve.table import TYPES, Call, Definition, family, nearest_to

MAX_DEFINITIONS = 10
MAX_PLACES = 5
CONSTRUCTORS = ("__init__", "__new__")


def call_graph(names: Names, name: str, direction: str, limit: int) -> list[Result]:
    found = names.locate(name)
    found = [each for each in found if each.kind in CALLABLE or each.kind in TYPES] or found
    # A Fortran binding that has its routine's name would only repeat that routine's callers.
    bound = [each for each in found if each.language == "Fortran" and each.kind == "method"]
    found = [d for d in found if d not in bound or set(names.fortran.behind(d)).isdisjoint(found)]
    # Overloads in one file share their calls, so they are one entry.
    groups: dict[tuple[int, str, bool], list[Definition]] = {}
    for each in found:
        groups.setdefault((each.file.id, each.inner, _is_front(each)), []).append(each)
    results = []
    for first, *others in list(groups.values())[:MAX_DEFINITIONS]:
        result = heading(names, first)
        if others:
            result["overloads"] = [{"line": d.line, "signature": d.signature} for d in others]
        lists: dict[str, list[Result]] = {}
        if direction != "callers":
            lists["calls"] = _calls(names, first)
        if direction != "calls":
            if gap := _left_out(names, first):
                result["left_out"] = gap
            lists["called_by"], possible = _callers(names, first)
            if possible:
                lists["possible_callers"], result["n_possible_callers"] = possible, len(possible)
        result |= cut_lists(lists, limit)
        results.append(result)
    if len(groups) > MAX_DEFINITIONS:
        note = (
            f"Cut to {MAX_DEFINITIONS} of {len(groups)} definitions. find_symbol lists "
            "them all; give a qualified name, or `path/to/file:name`."
        )
        results[-1]["more"] = f"{results[-1].get('more', '')} {note}".strip()
    return results


def cut_lists(lists: dict[str, list[Result]], limit: int) -> Result:
    result: Result = {key: items[:limit] for key, items in lists.items()}
    if long := [f"{limit} of {len(each)} {key}" for key, each in lists.items() if each[limit:]]:
        result["more"] = f"Cut to {', '.join(long)}. Raise max_results."
    return result


def _left_out(names: Names, found: Definition) -> str:
    """The calls that are not written with its name, if it can have any."""
    unwritten = ""
    if found.kind not in CALLABLE | TYPES | DECLARATIONS:
        return f"This is a {found.kind}, which is not called. find_references lists its uses."
    if family(found.language) == "C++":
        if found.name.startswith(("operator", "~")):
            unwritten = "Uses of an operator's sign, and the ends of objects' lives,"
        elif found.kind in TYPES or found.scope.rpartition("::")[2] == found.name:
            unwritten = "Objects that are made with no parentheses, copied or converted"
    elif found.language == "Python":
        if found.name.endswith("__") and found.name not in CONSTRUCTORS:
            unwritten = "The calls that Python itself makes to a special method"
        elif "property" in found.more:
            unwritten = "Reads of a property"
    elif found.language not in ("Fortran", "Wolfram"):
        return f"Calls in {found.language} are not indexed. find_references lists the name's uses."
    return unwritten and f"{unwritten} are not listed. Try find_references or search_code."


def targets_of(names: Names, call: Call) -> list[Definition] | None:
    """What a call may run: definitions before declarations, and near ones before far ones."""
    found = names.resolver(call.file.language).resolve(call.file, call.caller, call.callee)
    if not found or call.file.language == "Python":
        return found
    if not call.certain:
        # `real f` and then `f(x)` is a call, since f has no dimensions.
        if found[0].kind == "variable" and not declared(found[0].name, [found[0].signature]).rank:
            found = names.fortran.externals(call.file, found[0].name)
        found = [each for each in found if each.kind in CALLABLE or each.kind == "prototype"]
    bodies = [each for each in found if each.kind not in DECLARATIONS] or found
    # The overloads of a method may be spread over several files, and are all the same method.
    if bodies and (_owners(names, bodies[0]) or any(d.kind == "interface" for d in bodies)):
        return bodies
    return nearest_to(call.file, bodies)


def _owners(names: Names, found: Definition) -> list[Definition]:
    """The class that it is a member of."""
    return names.resolver(found.language).owners(found.file, found.scope)


def is_one(names: Names, targets: list[Definition]) -> bool:
    """Whether the targets are one thing, and not a choice that is made at run or link time."""
    if len({(each.file.id, each.inner) for each in targets}) == 1:
        return True
    if any(each.kind == "interface" for each in targets):  # Modules add to one generic name.
        return True
    owners = {owner.id for each in targets for owner in _owners(names, each)}
    return len(owners) == 1 and len({each.name for each in targets}) == 1


def _calls(names: Names, found: Definition) -> list[Result]:
    made = (
        f"{found.inner}.__init__" if found.language == "Python" else f"{found.inner}::{found.name}"
    )
    calls = names.calls_in(found.file, found.inner)
    calls += names.calls_in(found.file, made) if found.kind in TYPES else []
    results = []
    # A routine may share its name with the generic interface that it is behind.
    calls = [c for c in calls if c.callee.startswith(BEHIND) == _is_front(found)]
    for call in sorted(calls, key=lambda call: call.lines):
        targets = targets_of(names, call)
        result: Result = {"callee": call.written, "line": call.lines[0], "n": len(call.lines)}
        if call.lines[0] != call.lines[-1]:
            result["lines"] = sorted(set(call.lines))
        if targets and is_one(names, targets):
            result["target"] = names.qualname(targets[0])
            result["defined_at"] = _places(targets)
            result |= {"n_defined_at": len(targets)} if targets[MAX_PLACES:] else {}
        elif targets:
            result["possible_targets"] = _places(targets)
            result["n_possible_targets"] = len(targets)
        if targets and any(map(_is_front, targets)):
            choices = (each for line in set(call.lines) for each in names.generics.of(call, line))
            result["runs"] = sorted({d.inner for each in choices for d in each.routines})
        if targets or call.certain:
            results.append(result)
    return results


def _is_front(found: Definition) -> bool:
    return found.language == "Fortran" and found.kind in FRONTS


def _places(targets: list[Definition]) -> list[str]:
    ordered = sorted(targets, key=lambda each: (each.file.path, each.line))
    return [f"{each.file.path}:{each.line}" for each in ordered[:MAX_PLACES]]


def _callers(names: Names, found: Definition) -> tuple[list[Result], list[Result]]:
    sure, possible = _by_name(names, found)
    if found.language == "Fortran":
        sure, possible = _through_fronts(names, found, sure, possible)
    elif family(found.language) == "C++":
        _through_macros(names, sure, possible)
    return listed(names, sure), listed(names, possible)


def _through_macros(names: Names, sure: list[Call], possible: list[Call]) -> None:
    """Add the uses of the macros whose text has one of the calls."""
    seen = set()
    for calls in (sure, possible):
        for call in calls:  # This also visits what is added, since macros use macros.
            for macro in names.at(call.file, "", call.caller):
                if macro.kind == "macro" and macro.name not in seen:
                    seen.add(macro.name)
                    direct, perhaps = _by_name(names, macro)
                    calls += direct
                    possible += perhaps


def _through_fronts(
    names: Names, found: Definition, sure: list[Call], possible: list[Call]
) -> tuple[list[Call], list[Call]]:
    """Add the calls that reach a Fortran routine by a generic name, a binding or an operator."""
    lists: dict[bool, list[Call]] = {True: [], False: []}
    fronts = [found] if found.kind == "interface" and "(" in found.name else []
    waiting, seen = [(True, sure), (False, possible)], set()
    while waiting:
        certain, calls = waiting.pop()
        for call in calls:
            scope, _, name = call.caller.rpartition("::")
            new = [d for d in names.at(call.file, scope, name) if d.kind in FRONTS]
            new = new if call.callee.startswith(BEHIND) else []
            if not new:
                lists[certain].append(call)
            for front in new[:1] if (call.file.id, call.caller) not in seen else ():
                seen.add((call.file.id, call.caller))
                fronts.append(front)
                waiting += zip((certain, False), _by_name(names, front), strict=True)
    if not fronts:
        return sure, possible
    wanted = set(names.fortran.routines(found))
    chosen: dict[bool, list[Call]] = {True: [], False: []}
    for certain, calls in lists.items():
        for call in {(each.file.id, each.caller, each.callee): each for each in calls}.values():
            targets = targets_of(names, call) or []
            offered = {
                d for each in targets if each.kind != "type" for d in names.fortran.routines(each)
            }
            if len(offered) < 2 or not any(each.kind in FRONTS for each in targets):
                chosen[certain].append(call)
                continue
            for line in set(call.lines):
                choices = names.generics.of(call, line)
                for choice in (each for each in choices if wanted.intersection(each.routines)):
                    chosen[certain and choice.certain].append(call._replace(lines=[line]))
                chosen[False] += [] if choices else [call._replace(lines=[line])]
    for operator in {front.name for front in fronts if "(" in front.name}:
        for file, scope, choice in names.generics.uses(operator):
            if wanted.intersection(choice.routines):
                chosen[choice.certain].append(Call(file, scope, operator, [choice.line], True))
    return chosen[True], chosen[False]


def _by_name(names: Names, found: Definition) -> tuple[list[Call], list[Call]]:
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
    same = {
        each.id
        for each in names.at(found.file, found.scope, found.name)
        if _is_front(each) == _is_front(found)
    } | {found.id}
    same |= {owner.id for owner in owners if constructs}
    sure: list[Call] = []
    possible: list[Call] = []
    for call in (call for name in spellings for call in names.calls("leaf = ?1", name)):
        if family(call.file.language) != family(found.language):
            continue
        targets = targets_of(names, call)
        if targets is None:
            on_object = "." in call.written
            fits = on_object if owners and not constructs else not on_object or not found.scope
            # In a C++ method, a plain name may be that of a base that could not be followed.
            fits = fits or (found.language == "C++" and not on_object and "::" in call.caller)
            by_name = not call.callee.endswith(CONSTRUCTORS) or not call.callee.startswith("super")
            if fits and by_name and (call.certain or found.kind in ("function", "entry", "method")):
                possible.append(call)
        elif any(each.id in same for each in targets):
            (sure if is_one(names, targets) else possible).append(call)
        elif any(each.id in overridden for each in targets) and not _is_static(call):
            possible.append(call)
    if found.language == "Fortran":  # C reaches Fortran under the name with an underscore.
        linked = names.calls("leaf = ?1", f"{found.name}_")
        possible += [call for call in linked if family(call.file.language) == "C++"]
    return sure, possible


def _is_static(call: Call) -> bool:
    """Whether the call names the class whose method it wants."""
    return "::" in call.written or call.callee.startswith("super()")


def listed(names: Names, calls: list[Call]) -> list[Result]:
    """One entry for each line, with `n` if the line has the call several times."""
    sites = Counter((c.file, line, c.caller, c.written) for c in calls for line in c.lines)
    return [
        {
            "caller": names.qualify(file, caller) or file.path,
            "callee": callee,
            "path": names.path(file),
            "line": line,
        }
        | ({"n": n} if n > 1 else {})
        for (file, line, caller, callee), n in sorted(
            sites.items(), key=lambda site: (site[0][0].path, *site[0][1:])
        )
    ]

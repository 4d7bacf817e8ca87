"""outline: what a file, module, namespace or class holds."""

from attobarn.index.queries.results import Result, extras, heading, signature, summary
from attobarn.index.resolve.names import DECLARATIONS, Names
from attobarn.index.resolve.table import TYPES, Definition
from attobarn.index.store.schema import File

MAX_ELSEWHERE = 20
OPEN_SCOPES = ("namespace", "module", "submodule", "package")


def outline(names: Names, target: str, include_private: bool, limit: int) -> Result | None:
    files = names.files_at(target) if "." in target or "/" in target else []
    found = [] if files else names.locate(target)
    files = files or ([] if found else names.files_at(target))
    if files and files[0].language != "Python":
        result = _file(names, files[0])
    elif files or found:
        first = names.module_of(files[0]) if files else found[0]
        result = heading(names, first) | {"doc": first.doc} | extras(first)
        if first.language == "Python":
            result |= _python(names, first, include_private)
        else:
            result["members"] = _scoped_members(names, first)
        if first.kind in TYPES and (subclasses := _subclasses(names, first)):
            result["subclasses"] = subclasses
    else:
        return None
    others = [f"{names.path(file)}:1" for file in files[1:]]
    others += [
        f"{names.path(each.file)}:{each.line}" for each in found[1:] if _rivals(found[0], each)
    ]
    if others:
        result["also_defined_at"] = others
    notes = []
    for key, items in list(result.items()):
        most = min(limit, MAX_ELSEWHERE) if key == "also_defined_at" else limit
        if isinstance(items, list) and len(items) > most and key not in ("bases", "decorators"):
            result |= {key: items[:most], f"{key}_truncated": len(items) - most}
            notes.append(f"{most} of {len(items)} {key}")
    if notes:
        cure = "Raise max_members; find_symbol lists every definition of a name"
        result["more"] = f"Cut to {', '.join(notes)}. {cure}."
    return result


def _rivals(first: Definition, other: Definition) -> bool:
    """A class's constructors are not other definitions of it."""
    return not (first.kind in TYPES and other.scope.rpartition("::")[2] == first.name)


def _member(names: Names, found: Definition) -> Result:
    return {
        "name": found.name,
        "kind": found.kind,
        "line": found.line,
        "signature": signature(names, found),
        "summary": summary(found.doc),
    } | extras(found)


def _file(names: Names, file: File) -> Result:
    """All but what is inside the file's own classes and routines, which have their outlines."""
    every = sorted(names.in_file(file), key=lambda each: each.line)
    closed = {each.inner for each in every if each.kind not in OPEN_SCOPES}
    members = [
        _member(names, each) | {"qualname": each.inner}
        for each in every
        if each.scope not in closed or each.kind == "entry"
    ]
    result = {
        "codebase": names.codebase.id,
        "qualname": file.path,
        "kind": "file",
        "path": names.path(file),
        "line": 1,
        "language": file.language,
        "signature": "",
        "doc": "",
        "members": members,
    }
    return result | ({"problem": file.problem} if file.problem else {})


def _scoped_members(names: Names, owner: Definition) -> list[Result]:
    """Each member once, where it is declared, with the place of its body."""
    every = [d for d in names.where("scope = ?1", owner.inner) if d.language == owner.language]
    every.sort(key=lambda each: (each.file.path, each.line))
    if owner.kind == "namespace":
        return [_member(names, each) | {"path": each.file.path} for each in every]
    own = [each for each in every if each.file.id == owner.file.id]
    declared = {each.name for each in own if each.kind in DECLARATIONS}
    members = []
    for each in own:
        member = _member(names, each)
        if each.kind in DECLARATIONS:
            bodies = [
                f"{body.file.path}:{body.line}"
                for body in names.scoped.member(owner, each.name) or []
                if body.kind not in DECLARATIONS
            ]
            member |= {"defined_at": bodies} if bodies else {}
        elif each.name in declared and f"::{each.name}" in each.signature:
            continue
        members.append(member)
    return members


def _subclasses(names: Names, owner: Definition) -> list[Result]:
    found = names.resolver(owner.language).subclasses(owner)
    return [
        {
            "qualname": names.qualname(each),
            "path": each.file.path,
            "line": each.line,
            "summary": summary(each.doc),
        }
        for each in sorted(found, key=lambda each: (each.file.path, each.line))
    ]


def _python(names: Names, owner: Definition, include_private: bool) -> Result:
    facts = names.facts(owner.file)
    exports = facts.exports if owner.kind == "module" else None

    def shown(name: str) -> bool:
        if include_private or exports is not None:
            return include_private or name in (exports or ())
        is_special = owner.kind == "class" and name.startswith("__") and name.endswith("__")
        return is_special or not name.startswith("_")

    members: dict[str, Result] = {}
    for each in sorted(names.in_file(owner.file), key=lambda each: each.line):
        if each.scope == owner.inner and each.kind != "module" and shown(each.name):
            if each.name in members:
                members[each.name].setdefault("redefined_at", []).append(each.line)
            else:
                members[each.name] = _member(names, each)
    result: Result = {"members": list(members.values())}
    if owner.kind != "module":
        return result
    imports = {name: targets for (scope, name), targets in facts.imports.items() if not scope}
    result["imports"] = list(dict.fromkeys(t for targets in imports.values() for t in targets))
    if exports is not None:
        result["__all__"] = exports
    is_package = owner.file.path.rpartition("/")[2] == "__init__.py"
    if is_package or exports is not None:
        offered = {name: targets[0] for name, targets in imports.items() if name != "*"}
        for target in imports.get("*", []):
            offered |= {name: f"{target}.{name}" for name in _starred(names, owner.file, target)}
        reexports = [
            _reexport(names, owner, name, target)
            for name, target in offered.items()
            if shown(name) and name not in members and "." not in name
        ]
        if reexports := [each for each in reexports if "kind" in each or exports is not None]:
            result["reexports"] = reexports
    if is_package:
        prefix = f"{names.module(owner.file)}."
        result["submodules"] = [
            {"module": module, "summary": summary(names.module_of(files[0]).doc)}
            for module, files in sorted(names.modules.items())
            if module.startswith(prefix)
            and "." not in (last := module.removeprefix(prefix))
            and (include_private or not last.startswith("_"))
        ]
    return result


def _starred(names: Names, file: File, target: str) -> list[str]:
    for module in names.python.absolute(target, file) or []:
        if (exports := names.facts(module.file).exports) is not None:
            return exports
        own = (each for each in names.in_file(module.file) if each.inner and not each.scope)
        return [each.name for each in own if not each.name.startswith("_")]
    return []


def _reexport(names: Names, module: Definition, name: str, target: str) -> Result:
    for found in names.python.member(module, name) or []:
        return {
            "name": name,
            "target": names.qualname(found),
            "kind": found.kind,
            "signature": signature(names, found),
            "summary": summary(found.doc),
        }
    return {"name": name, "target": target}

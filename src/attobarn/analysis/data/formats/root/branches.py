"""A TTree's branches: how they hang together, and which of them can be copied by event."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import uproot
from uproot.interpretation import jagged, numerical, objects, strings

CLASSES = ("TBranch", "TBranchElement", "TBranchObject")
# The values of a TBranchElement's fType for a split collection, and for its members.
COLLECTIONS, MEMBERS = (3, 4), (31, 41)
_STANDARD = re.compile(r"(std::|ROOT::VecOps::)?(string$|TString$|[a-z_]+<|RVec<)")


@dataclass(eq=False)
class Branch:
    """`counters` hold the lengths of its lists."""

    model: Any
    key: str
    parent: "Branch | None"
    children: list["Branch"] = field(default_factory=list)
    counters: list["Branch"] = field(default_factory=list)

    @property
    def leaves(self) -> list[Any]:
        return list(self.model.member("fLeaves"))

    def member(self, name: str, default: Any = None) -> Any:
        found = self.model.member(name, none_if_missing=True)
        return default if found is None else found

    def lineage(self) -> Iterator["Branch"]:
        yield self
        if self.parent:
            yield from self.parent.lineage()

    @property
    def collection(self) -> "Branch | None":
        """The split collection of which this is a member."""
        if self.member("fType") not in MEMBERS:
            return None
        return next((b for b in self.lineage() if b.member("fType") in COLLECTIONS), None)

    @property
    def interpretation(self) -> Any:
        """How uproot reads it, or None if it has no idea."""
        try:
            return self.model.interpretation
        except Exception:  # It raises errors of every kind on an odd class.
            return None

    @property
    def is_plain(self) -> bool:
        """Whether each entry is a text, a number, or one list of numbers."""
        how = self.interpretation
        how = how.content if isinstance(how, jagged.AsJagged) else how
        if isinstance(how, numerical.AsDtype):
            return not (isinstance(how, objects.AsStridedObjects) or how.from_dtype.base.names)
        return isinstance(how, numerical.TruncatedNumerical | strings.AsStrings)

    @property
    def is_copyable(self) -> bool:
        return all(each.model.classname in CLASSES for each in self.lineage())

    @property
    def follows_events(self) -> bool:
        """Whether its Nth entry belongs to the Nth event, as do those of the branches above it."""
        events = int(self.model.tree.num_entries)
        return self.is_copyable and all(
            not each.member("fFirstEntry")
            and (events in (0, each.model.num_entries) or not each.model.num_baskets)
            for each in self.lineage()
        )

    @property
    def is_described(self) -> bool:
        """Whether the file says enough of its class for ROOT to read it with no other software."""
        name = str(self.member("fClassName", ""))
        spellings = {name, re.sub(r"(?<=>) (?=>)", "", name)}
        known = spellings & self.model.file.streamers.keys() or name in uproot.classes
        return bool(not name or known or _STANDARD.match(name))


def branches_of(tree: Any) -> list[Branch]:
    """All of them, each before those below it."""
    found: list[Branch] = []

    def walk(holder: Any, parent: Branch | None) -> list[Branch]:
        below = []
        for model in holder.branches:
            branch = Branch(model, f"{parent.key}/{model.name}" if parent else model.name, parent)
            found.append(branch)
            branch.children = walk(model, branch)
            below.append(branch)
        return below

    walk(tree, None)
    owners = {id(part): branch for branch in found for part in (branch.model, *branch.leaves)}
    for branch in found:
        named = [leaf.member("fLeafCount") for leaf in branch.leaves]
        named += [branch.member("fBranchCount"), branch.member("fBranchCount2")]
        branch.counters = [owners[id(each)] for each in named if id(each) in owners]
    return found


def with_support(chosen: Iterable[Branch]) -> set[Branch]:
    """These branches, those above them, and those that count their lists."""
    found, waiting = set[Branch](), list(chosen)
    while waiting:
        if (branch := waiting.pop()) not in found:
            found.add(branch)
            waiting += [*branch.lineage(), *branch.counters]
    return found

"""Inside the tools image: looking for observed events in all else that agents are given."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from attobarn.analysis.data import formats, listing, parallel, pictures, stated
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.messages import Holder, Search, ViewReport
from attobarn.analysis.data.reading.copies import (
    friends,
    histograms,
    lists,
    strays,
    unpacking,
    yields,
)
from attobarn.analysis.data.reading.copies.histograms import Histogram
from attobarn.analysis.data.reading.copies.matching import Block, Index, Tally
from attobarn.analysis.data.reading.copies.observed import Observed, column_of, selected_chunks
from attobarn.analysis.data.reading.serving import serve
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError
from attobarn.files import few

WIDE = 64
# So much is searched of the data files in a software folder, from its top down.
SOFTWARE_BYTES = 2**28
_DATA_FILE = re.compile(
    r"\.([ct]sv|txt|dat|jsonl?|root(\.\d+)?|parquet|pq|h5|hdf5?|lhe|np[yz]|pkl|feather|arrow|xlsx"
    r"|t?gz|bz2|xz|zst|lz4|zip|tar|bak)$",
    re.IGNORECASE,
)
# Office programs add a small picture of a spreadsheet's own cells.
_THUMBNAIL = re.compile(r"(docProps|Thumbnails)/thumbnail\.")
# What the note says of the names that a check has passed over.
CUT_SHORT = "Only a part of {} was searched for copies of the observed events, for its size."
COPIES_ONLY = (
    "For its size, {} was searched for copies of the observed events, but not in full for their "
    "yields, histograms or numbers."
)
DRAWN = (
    "Copies were sought with a draw of the many events of {}, so a copy of only a few may have "
    "gone unnoticed."
)
SOFTWARE = (
    "In {}, data files were searched for copies of the observed events, and nothing for their "
    "yields or histograms."
)
MOST_NAMED = 20

type Unsearched = dict[str, list[str]]


def _copy_in(
    sources: dict[str, Path],
    sample: Sample | None,
    observed: Observed,
    work: Path,
    processes: int,
    unsearched: Unsearched,
) -> str | None:
    """Where among these files there are observed events, if anywhere."""
    # The view of an observed sample has only its own tree, and of that only what it selects.
    tree = sample.tree if sample and sample.kind == "data" else None
    selects = any(each and (each.preselect or each.tree) for each in (sample, observed.sample))

    def read(viewed: bool, table: Table) -> Iterator[Block]:
        columns = table.content()
        if len(columns) > WIDE:
            named = set(filter(None, (column_of(name, table) for name in observed.names)))
            columns = list(named) if len(named) > 3 else columns
        # A view of simulation has the file's other tables whole.
        narrowed = viewed and sample and table.is_chosen_by(sample.tree)
        for chunk, selected in selected_chunks(table, set(columns), sample if narrowed else None):
            yield {
                name: values[selected] for name, values in unpacking.numbers(chunk, columns).items()
            }

    def is_copied(tallies: list[Tally]) -> bool:
        return any(map(Index.is_copied, observed.indices, tallies))

    def search(file: str) -> str | tuple[list[Tally], bool]:
        viewed = bool(formats.find(formats.known_as(file, sources[file])))
        totals, cut = [Tally() for _ in observed.indices], list[str]()
        if sample and sample.kind == "data" and sample.blind != "none" and not viewed:
            return totals, False  # It is withheld.
        for member, path in unpacking.unpacked(sources[file], work):
            tallies, is_rounded = [Tally() for _ in observed.indices], False
            for block in unpacking.blocks(
                path, partial(read, viewed), tree, partial(cut.append, member)
            ):
                for index, tally in zip(observed.indices, tallies, strict=True):
                    index.compare(block, tally)
                is_rounded = is_rounded or any(
                    draw.spectra.holds(values)
                    for draw in observed.draws
                    for values in block.values()
                )
            if is_rounded or is_copied(tallies) or (not selects and observed.has_file(path)):
                return f"{member} in {file}" if member else file
            for total, tally in zip(totals, tallies, strict=True):
                total.add(tally)
        return totals, bool(cut)

    totals = [Tally() for _ in observed.indices]
    for file, found in parallel.each(search, sources, processes):
        if isinstance(found, str):
            return found
        unsearched[CUT_SHORT] += [file] if found[1] else []
        for total, tally in zip(totals, found[0], strict=True):
            total.add(tally)
    return "spread over its files" if is_copied(totals) else None


def _data_files(top: Path) -> tuple[list[Path], bool]:
    """Those within the limits, and whether that is all."""
    if top.is_file():
        return [top] if _DATA_FILE.search(top.name) else [], True
    found, left = list[Path](), SOFTWARE_BYTES
    for count, entry in enumerate(listing.entries_below(top)):
        is_file = entry.is_file(follow_symlinks=False) and os.access(entry.path, os.R_OK)
        is_data = is_file and _DATA_FILE.search(entry.name)
        if count == listing.MOST_ENTRIES or (is_data and left <= 0):
            return found, False
        if is_data:
            left -= entry.stat().st_size
            found.append(Path(entry.path))
    return found, True


def _is_too_large(path: Path, sample: Sample) -> bool:
    """For the checks of yields and lists. A table of simulated events needs none of them."""
    if path.stat().st_size <= yields.MOST_BYTES:
        return False
    has_table = next(unpacking.tables(path), None) is not None
    if unpacking.head_of(path).startswith(b"root"):  # Its histograms are read at any size.
        return has_table and sample.kind != "mc" and path.stat().st_size > lists.MOST_BYTES
    return not (has_table and sample.kind == "mc")


def _doubts(
    observed: Observed, held: Holder, root: Path, job: Search, unsearched: Unsearched
) -> Iterator[tuple[str, str]]:
    """Each file that repeats no observed event and may still show hidden ones, and why."""
    sources = {f: source for f, source in held.sources.items() if not held.sample.trusts(f)}
    held, whose = Holder(sample=held.sample, sources=sources), f"of sample {observed.name}"
    if file := friends.friend_in(held, observed.holder, root):
        yield file, f"has a row for each event {whose}, so its columns belong in that one's files"
    family = strays.Family(observed.holder, observed.tables, held.sample)

    def read(file: str) -> tuple[str | None, str | None, list[Histogram], bool]:
        why, counts, found, is_large = None, None, histograms.Finder(file), False
        for member, path in unpacking.unpacked(root / sources[file], root / job.work):
            if not (why or job.pictures or _THUMBNAIL.match(member)) and (
                pictures.is_picture(member or file, path)
            ):
                what = f"holds a picture or a PDF ({member})" if member else "is a picture or a PDF"
                why = f"{what}, which may show the data {whose} (a paper belongs under `papers:`)"
            if not why and unpacking.is_sealed(path):
                why = f"is in a format that cannot be searched for the events {whose}"
            if not why and (like := family.likeness(member or file, path)):
                why = f"may be more of the observed data {whose}: {like}"
            counts = counts or yields.observed_in(member or file, path)
            counts = counts or yields.compared_in(member or file, path)
            found.read(member, path)
            is_large = is_large or _is_too_large(path, held.sample)
        return why, counts, list(found.histograms()), is_large

    found: list[Histogram] = []
    tables: dict[str, str] = {}
    for file, (why, counts, more, is_large) in parallel.each(read, sources, job.processes):
        unsearched[COPIES_ONLY] += [file] if is_large else []
        if why:
            yield file, why
        found += more
        tables |= {file: counts} if counts else {}
    for each in found:
        if each.is_named_observed:
            yield each.file, f"has a histogram that is named as observed data are ({each.name})"
    for each, what in histograms.of_observed(found, observed, job.processes):
        yield each.file, f"has {what} the observed data {whose} ({each.name})"
    for file, counts in tables.items():
        yield file, f"has yields that are named as observed data are ({counts})"
    if observed.sample.region:
        yield from _tellers(observed, held, root, job)


def _tellers(
    observed: Observed, held: Holder, root: Path, job: Search
) -> Iterator[tuple[str, str]]:
    """Each small file that says which events are hidden, or how many there are in all."""
    listed: list[lists.Listed] = []
    totals: dict[float, str] = {}
    counted: dict[str, str] = {}
    bounds = stated.bounds_of(observed.sample.region or ())
    for file, source in held.sources.items():
        # A large archive may hold a small list.
        is_small = (root / source).stat().st_size <= lists.MOST_BYTES
        if is_small or not formats.find(formats.known_as(file, root / source)):
            for member, path in unpacking.unpacked(root / source, root / job.work):
                listed += lists.read(file, path, simulated=held.sample.kind == "mc")
                totals |= dict.fromkeys(yields.totals_in(member or file, path), file)
                if held.sample.kind == "aux" and (name := yields.counted_in(member or file, path)):
                    counted[file] = name
                if held.sample.kind == "aux" and yields.says_count(member or file, path, bounds):
                    counted[file] = "in a sentence"
    if naming := lists.of_hidden(listed, observed, root):
        yield naming, f"lists hidden events of sample {observed.name} by their numbers"
    for total in sorted(observed.totals().intersection(totals)) if totals else ():
        yield totals[total], f"gives the size of sample {observed.name}, and so the hidden count"
    for file, name in counted.items():
        yield file, f"counts events in a signal region ({name}), and no name calls them simulated"


def refuse_copies(job: Search, root: Path) -> ViewReport:
    """UsageError if agents would be given events that a sample hides. It names no number."""
    unsearched: Unsearched = defaultdict(list)
    software: dict[str, Path] = {}
    for known, inside in job.software.items():
        paths, is_whole = _data_files(root / inside)
        software |= {str(known / path.relative_to(root / inside)): path for path in paths}
        unsearched[CUT_SHORT] += [] if is_whole else [known]
        unsearched[SOFTWARE].append(known)
    for name, holder in job.samples.items():
        suspects = {n: h for n, h in job.samples.items() if h.sample.exposes(holder.sample)}
        said = job.stated if holder.sample.guarded else {}
        if not (suspects or said or (software and holder.sample.hides("blinded"))):
            continue
        observed = Observed(name, holder, root, job.processes)
        if told := said and observed.totals().intersection(said):
            raise UsageError(
                f"{said[min(told)]} gives the size of sample {name}, from which agents could "
                "tell how many events are hidden. Take that number out of it."
            )
        look = partial(
            _copy_in,
            observed=observed,
            work=root / job.work,
            processes=job.processes,
            unsearched=unsearched,
        )
        if (suspects or software) and any(draw.is_partial for draw in observed.draws):
            unsearched[DRAWN].append(f"the sample {name}")
        for other, suspect in suspects.items():
            sources = {file: root / source for file, source in suspect.sources.items()}
            if where := look(sources, suspect.sample):
                cure = (
                    f"Let its `blind:` hide all that {name}'s does, or keep the two apart with "
                    "`preselect:`."
                    if suspect.sample.kind == "data"
                    else "Leave those events out of it, or declare them with `kind: data`."
                )
                raise UsageError(
                    f"Sample {other} holds the observed data of sample {name} ({where}), which "
                    f"agents would then see unblinded. {cure}"
                )
            is_whole = suspect.sample.kind != "data"
            if is_whole and (
                doubt := next(_doubts(observed, suspect, root, job, unsearched), None)
            ):
                file, why = doubt
                raise UsageError(
                    f"Sample {other}: {file} {why}. Agents would see it unblinded, so move it to "
                    "the observed files, or leave the observed data out of it. If it is simulated "
                    f"or shows no hidden event, add `trust_files: [{file}]` to the sample {other} "
                    "in analysis.yaml, or give --trust-file; * stands for any letters."
                )
        if where := look(software, None):
            raise UsageError(
                f"A folder of software, or the image, holds the observed data of sample {name} "
                f"({where}), which agents would then see unblinded. Move that file out of it."
            )
    # The note is passed on, and the folders above a file are the user's own affair.
    names = {said: sorted({Path(each).name for each in all_}) for said, all_ in unsearched.items()}
    notices = {said: said.format(few(all_, MOST_NAMED)) for said, all_ in names.items() if all_}
    warnings = [notices[CUT_SHORT]] if CUT_SHORT in notices else []
    return ViewReport(notices=list(notices.values()), warnings=warnings)


if __name__ == "__main__":
    serve(Search, refuse_copies)

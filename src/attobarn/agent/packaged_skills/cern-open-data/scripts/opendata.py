"""Search the CERN Open Data portal, list a record's files, and download them with checksums."""

import argparse
import json
import sys
import zlib
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import urlopen

EOS = "root://eospublic.cern.ch/"
SECONDS = 120


def ask(server: str, path: str) -> Any:
    with urlopen(f"{server}/api/records{path}", timeout=SECONDS) as reply:
        return json.load(reply)


def files_of(server: str, record: str, pattern: str) -> list[dict[str, Any]]:
    """A large dataset keeps its files in indexes."""
    about = ask(server, f"/{quote(record, safe='')}")["metadata"]
    groups = [about, *about.get("_file_indices", [])]
    files = [file for group in groups for file in group.get("files") or []]
    return [file for file in files if fnmatch(Path(file["uri"]).name, pattern)]


def download(server: str, file: dict[str, Any], target: Path) -> None:
    partial, checksum = target.with_name(f"{target.name}.partial"), 1
    address = server + quote(file["uri"].removeprefix(EOS))
    with urlopen(address, timeout=SECONDS) as reply, partial.open("wb") as stream:
        while chunk := reply.read(2**20):
            stream.write(chunk)
            checksum = zlib.adler32(chunk, checksum)
    if checksum != int(file["checksum"].removeprefix("adler32:"), 16):
        partial.unlink()
        sys.exit(f"{address} arrived with the wrong checksum. Try again.")
    partial.replace(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["search", "files", "get"])
    parser.add_argument("what", help="words to search for, or a record's id")
    parser.add_argument("--match", default="*", help="only the files whose names fit this glob")
    parser.add_argument("--max-gb", type=float, default=1, help="the most that get downloads")
    parser.add_argument("--server", default="https://opendata.cern.ch")
    given = parser.parse_args()
    if given.verb == "search":
        hits = ask(given.server, "?" + urlencode({"q": given.what, "size": 20}))["hits"]
        for hit in hits["hits"]:
            print(hit["id"], hit["metadata"].get("title", ""))
        print(f"{hits['total']} records match.")
        return
    files = files_of(given.server, given.what, given.match)
    if not files:
        sys.exit(f"The record {given.what} has no file that fits {given.match}.")
    total = sum(file["size"] for file in files) / 1e9
    if given.verb == "files":
        print("\n".join(f"{file['uri']} {file['size']}" for file in files))
        print(f"{len(files)} files, {total:.3g} GB")
        return
    if total > given.max_gb:
        sys.exit(f"These files hold {total:.3g} GB. Choose with --match, or raise --max-gb.")
    if len({Path(file["uri"]).name for file in files}) < len(files):
        sys.exit("Two of these files have the same name. Choose with --match.")
    for file in files:
        target = Path(given.what, Path(file["uri"]).name)
        target.parent.mkdir(exist_ok=True)
        download(given.server, file, target)
        print(target)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"Failed: {error}")

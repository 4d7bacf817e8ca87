"""The entry point. A plain `index query` is answered before click is imported."""

import gc
import os
import sys

from attobarn.errors import AttobarnError
from attobarn.garbage import spare_scans

BRIEF = ("list-", "analysis status", "analysis list", "jfc status", "jfc list")


def main() -> None:
    words = sys.argv[1:]
    local = words[1:2] == ["--local"]
    command, rest = words[:1] + words[1 + local : 2 + local], words[2 + local :]
    if command == ["index", "query"] and not any(word.startswith("-") for word in rest):
        # All is written and flushed by then, and taking Python down is a tenth of a query's time.
        os._exit(_query(rest, local=local))
    spare_scans()
    if " ".join(words[:2]).startswith(BRIEF):
        # pydantic would search every installed package for plugins. Agents' shells keep theirs.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from attobarn.cli import main

    main.main()


def _query(words: list[str], *, local: bool) -> int:
    gc.disable()
    from attobarn.index.library import Library
    from attobarn.index.places import Places
    from attobarn.index.query import answer

    try:
        print(answer(Library(Places.find(local=local)), words), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (AttobarnError, OSError) as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        return error.exit_status if isinstance(error, AttobarnError) else 1
    except KeyboardInterrupt:
        return 130
    return 0

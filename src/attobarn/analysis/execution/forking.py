"""Runs a Python script on file after file, in the analysis' container: `python forking.py SCRIPT`.

Each run is a fork, and finds what a container of its own would show: one file, its manifest, fresh
code and an empty output. But the large libraries are imported only once. This file needs only
Python's standard library, of whatever version the user's image has.
"""

import atexit
import ctypes
import gc
import importlib
import io
import json
import os
import shutil
import signal
import sys
import threading
import time
import types
from contextlib import suppress
from pathlib import Path

# Importing these starts nothing that a fork would break.
LIBRARIES = (
    "awkward awkward_cpp boost_histogram coffea correctionlib cramjam fsspec h5py hist matplotlib "
    "concurrent multiprocessing numba numpy pandas pyarrow scipy uproot vector"
)
WORK, OWN = Path.cwd(), Path(__file__).parent
MODULES = WORK / ".batch-modules"
MANIFEST, TEMPORARY = Path(os.environ["BARN_MANIFEST"]), Path(os.environ["TMPDIR"])


def _empty(folder: Path, but: "set[str]") -> None:
    for path in folder.iterdir():
        if path.name not in but and not path.name.startswith(".batch-"):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _tell_imports(usual: "dict[str, str]") -> None:
    """A script may set variables for its libraries to read, and they must then come after it."""
    libraries = LIBRARIES.split()
    if all(os.environ.get(name) == usual.get(name) for name in os.environ if _is_read(name)):
        own = {path.stem for path in (OWN / "each").rglob("*")}
        names = (n for n in list(sys.modules) if n.partition(".")[0] in libraries)
        MODULES.write_text(" ".join(names if own.isdisjoint(libraries) else ()))


def _is_read(name: str) -> bool:
    return name.endswith("_THREADS") or name.startswith(("MPL", "NUMBA", "NPY", "HDF5", "ARROW"))


def _preload(names: "list[str]") -> None:
    for name in names:
        with suppress(Exception):  # The script will meet the same error, and say so.
            importlib.import_module(name)
    gc.freeze()


def _end_early(loaded: "list[types.ModuleType]") -> None:
    """End as Python does, but leave the preloaded libraries standing: to take them down costs more
    than a small file. If the script has loaded any other library, Python must do it itself."""
    files = [getattr(module, "__file__", None) or "" for module in loaded]
    standard = str(Path(os.__file__).parent)
    own = (str(WORK), str(MANIFEST.parent / "lib"))
    for file in filter(None, files):
        if "-packages" in file or not file.startswith((standard, *own)):
            return
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _flush()
    for number, module in enumerate(loaded):
        if files[number].startswith(own):
            vars(module).clear()
    gc.collect()
    _flush()
    os._exit(0)


def _flush() -> None:
    streams = (each for each in gc.get_objects() if issubclass(type(each), io.IOBase))
    for stream in (*streams, sys.stdout, sys.stderr):
        with suppress(ValueError):  # It is closed.
            stream.flush()
    ctypes.CDLL(None).fflush(None)


def _become(script: str, log: Path) -> None:
    """Go on as `python SCRIPT` would."""
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 1)
    os.dup2(1, 2)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    if "numpy.random" in sys.modules:  # Or every file would draw the same numbers.
        sys.modules["numpy.random"].seed()
    path = Path(script).absolute()
    sys.argv[:], sys.path[0] = [script], str(path.parent)
    sys.path_importer_cache.pop(sys.path[0], None)
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    main.__file__ = str(path)
    before = set(sys.modules) - {"__main__"}
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(main))
    _end_early([module for name, module in list(sys.modules.items()) if name not in before])


def _await(child: int, limit: float) -> str:
    late: list[object] = []

    def end(*alarm: object) -> None:
        late.extend(alarm)
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)

    signal.signal(signal.SIGALRM, end)
    signal.setitimer(signal.ITIMER_REAL, limit)
    _, status = os.waitpid(child, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    end()
    killed = os.WIFSIGNALED(status)
    return "late" if late else str(128 + os.WTERMSIG(status) if killed else os.WEXITSTATUS(status))


def main(script: str) -> None:
    job, start, known = json.load(sys.stdin), time.monotonic(), False
    for number, (source, target, manifest) in enumerate(job["runs"]):
        if not known and (job["preloaded"] or MODULES.exists()):
            _preload(job["preloaded"] or MODULES.read_text().split())
            known = True
        shown, there = MANIFEST.parent / target, {path.name for path in TEMPORARY.iterdir()}
        shown.symlink_to(MANIFEST.parent / source)
        MANIFEST.write_text(json.dumps(manifest))
        shutil.copytree(OWN / "each", WORK / "code/each")
        if not (child := os.fork()):
            if not known:
                atexit.register(_tell_imports, dict(os.environ))
            _become(script, WORK / f".batch-{number}.log")
            return
        status = _await(child, job["limit"])
        with suppress(FileNotFoundError):
            (WORK / "out").rename(WORK / f".batch-{number}.out")
        (WORK / f".batch-{number}.status").write_text(status)
        if time.monotonic() > start + job["seconds"]:
            return
        for folder, but in ((WORK, set()), (shown.parent, set()), (TEMPORARY, there)):
            _empty(folder, but)


if __name__ == "__main__":
    main(sys.argv[1])

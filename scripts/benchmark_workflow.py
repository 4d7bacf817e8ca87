"""Measure the toolkit's own overhead, and what the higgs example sends to its model.

Both use the scripted server of the tests, on loopback. No model is called.
"""

import argparse
import base64
import json
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT / "tests"))

from support.analyst import Analyst, User, broken_prefixes, step_of  # noqa: E402
from support.model_server import ModelServer  # noqa: E402

from attobarn.models.images import check_image  # noqa: E402
from attobarn.sandbox.images import build_image  # noqa: E402

MAX_RATIO = 20
BYTES_PER_TOKEN = 4
# As Anthropic counts. OpenAI's patches of 32 by 32 pixels give about a quarter less.
PIXELS_PER_TOKEN = 750


def jobs_in(log: str) -> int:
    return len(re.findall(r"Finished jobid", log))


def time_attobarn(folder: Path) -> tuple[float, int]:
    with ModelServer(Analyst()) as server:
        user = User(folder, server.url)
        start = time.perf_counter()
        user.run("--approve-unblinding")
        seconds = time.perf_counter() - start
    return seconds, jobs_in((user.root / "logs/snakemake.log").read_text())


def time_no_ops(folder: Path) -> tuple[float, int]:
    snakefile, profile = PROJECT / "scripts/no_ops.smk", PROJECT / "profiles/local"
    user = User(folder)
    start = time.perf_counter()
    log = user.call(sys.executable, "-m", "snakemake", "-s", snakefile, "--profile", profile)
    return time.perf_counter() - start, jobs_in(log)


def overhead(scratch: Path, repeats: int) -> bool:
    ratios = []
    for number in range(repeats):
        ours, jobs = time_attobarn(scratch / f"analysis{number}")
        bare, bare_jobs = time_no_ops(scratch / f"bare{number}")
        if jobs != bare_jobs:
            sys.exit(f"The analysis ran {jobs} jobs, but no_ops.smk has {bare_jobs}. Update it.")
        ratios.append(ours / bare)
        print(f"{jobs} jobs: attobarn {ours:.1f} s, no-ops {bare:.1f} s, ratio {ratios[-1]:.1f}")
    print(f"Median ratio {statistics.median(ratios):.1f}; the limit is {MAX_RATIO}.")
    return statistics.median(ratios) <= MAX_RATIO


def recorded_reply(body: dict) -> dict:
    step, turn = step_of(body)
    lines = (PROJECT / f"examples/higgs/recording/{step}.jsonl").read_text().splitlines()
    return json.loads(lines[turn])


def image_tokens(encoded: bytes) -> float:
    width, height = check_image(base64.b64decode(encoded))
    return width * height / PIXELS_PER_TOKEN


def prompts(scratch: Path, data_dir: Path | None) -> bool:
    with ModelServer(recorded_reply) as server:
        local = ["--data-dir", data_dir.resolve()] if data_dir else []
        User(scratch, server.url).attobarn(
            "run", "--example", "higgs", "--model", "openai:x", *local
        )
    calls, sent, images, tokens = Counter(), Counter(), Counter(), Counter()
    for body, raw in zip(server.requests, server.raw, strict=True):
        pictures = re.findall(rb"data:image/\w+;base64,([^\"]+)", raw)
        size = sum(map(len, pictures))
        for key in (step_of(body)[0].split("-")[2], "all"):
            calls[key] += 1
            sent[key] += len(raw)
            images[key] += size
            tokens[key] += (len(raw) - size) / BYTES_PER_TOKEN + sum(map(image_tokens, pictures))
    print(
        f"\n{'higgs, by role':<16}{'calls':>6}{'prompt kB':>12}{'less images':>13}{'k tokens':>10}"
    )
    for role in sorted(calls, key=lambda role: role == "all"):
        whole, text = sent[role] / 1000, (sent[role] - images[role]) / 1000
        print(
            f"{role:<16}{calls[role]:>6}{whole:>12,.0f}{text:>13,.0f}{tokens[role] / 1000:>10,.0f}"
        )
    broken = broken_prefixes(server.raw)
    followers = sum(step_of(body)[1] > 0 for body in server.requests)
    print(f"Of {followers} requests that follow another, {len(broken)} do not begin with it.")
    return not broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="the higgs files, in place of a download")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["overhead", "prompts"])
    arguments = parser.parse_args()
    for name in ("tools", "analysis"):
        build_image(name)
    with tempfile.TemporaryDirectory() as scratch:
        quick = arguments.only == "prompts" or overhead(Path(scratch), arguments.repeats)
        stable = arguments.only == "overhead" or prompts(Path(scratch), arguments.data_dir)
    sys.exit(not (quick and stable))


if __name__ == "__main__":
    main()

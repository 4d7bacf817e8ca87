"""Search for input on which a scanner's time grows faster than the input.

    python scripts/benchmark_scanners.py --trials 2000

A trial repeats a few random tokens of a language, between a random head and tail, and compares
the CPU time of that file with that of one eight times as long. It prints the worst of each.
"""

import argparse
import random
import time

from attobarn.index.languages import scan

COMMON = "(|)|[|]|{|}|\n|\n| |  |,|=|;|:|.|\"|'|\\|a|a |A_B |1|*|&|a(|a()|a=1|a,"
FORTRAN = (
    "subroutine |function |end|module |type |contains|interface|call |integer |real*8 |common |/|"
    "::|use |%|!|\n      |\n     &|\nc|entry |procedure |=>|parameter(|dimension |#|\t|only:"
)
TOKENS = {
    ".py": 'def |class |def a(self):|self.a|import |from |lambda |for a in |with |@|#|"""|f"|'
    '["k"]|.get("k")|"k" in |__all__|del |if |super().|a=a["k"]\n|\n |\t',
    ".cc": "class |struct |enum |namespace |template|<|>|::|operator|typedef |using |public:|//|/*|"
    '*/|\n#if 0\n|\n#else\n|\n#define |R"(|->|void a(){|~|extern |int a|a():|const |a.b();'
    "|auto |.a()|a[]|A *a,",
    ".f": FORTRAN,
    ".f90": FORTRAN,
    ".inc": FORTRAN,
    ".wl": '(*|*)|:=|a[b_]|::usage|/;|/:|@|_|`|If[|BeginPackage[|\\[Alpha]|+|/@|%|"u"',
}
SIZE = 4000
FACTOR = 8


def seconds(suffix: str, head: str, unit: str, tail: str, size: int, repeats: int = 1) -> float:
    data = (head + unit * (size // len(unit)) + tail).encode()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        scan("file" + suffix, data)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=2000, help="for each suffix")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=1, help="inputs to print for each suffix")
    parser.add_argument("suffixes", nargs="*", default=list(TOKENS))
    arguments = parser.parse_args()
    for suffix in arguments.suffixes:
        rng = random.Random(arguments.seed)
        tokens = f"{COMMON}|{TOKENS[suffix]}".split("|")
        cases = [
            ["".join(rng.choices(tokens, k=rng.randint(least, 3))) for least in (0, 1, 0)]
            for _ in range(arguments.trials)
        ]
        # Only the slowest are worth timing with care.
        cases.sort(key=lambda case: -seconds(suffix, *case, SIZE))
        rows = []
        for case in cases[:20]:
            small = seconds(suffix, *case, SIZE, repeats=3)
            large = seconds(suffix, *case, FACTOR * SIZE, repeats=1 if small > 0.02 else 3)
            rows.append((large / small, large * 1e6 / (FACTOR * SIZE), case))
        for growth, rate, case in sorted(rows, reverse=True)[: arguments.show]:
            print(f"{suffix}: {FACTOR}x the input, {growth:.1f}x the time, {rate:.1f} s/MB: {case}")


if __name__ == "__main__":
    main()

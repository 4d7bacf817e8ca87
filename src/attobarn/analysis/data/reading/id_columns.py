"""Inside the tools image: the columns that identify an event in each file, by its header."""

import json
import sys
from pathlib import Path

from attobarn.analysis.data import formats
from attobarn.analysis.data.reading import identity


def main() -> None:
    root, (sources, tree) = Path(sys.argv[1]), json.load(sys.stdin)
    tables = (formats.open_table(file, root / path, tree) for file, path in sources.items())
    found = [sorted(identity.id_columns(table, None).values()) for table in tables if table]
    print(f"\n{json.dumps(found)}")


if __name__ == "__main__":
    main()

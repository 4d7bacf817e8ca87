"""`authors:`, as a note's first page names them."""

type Authors = list[str]

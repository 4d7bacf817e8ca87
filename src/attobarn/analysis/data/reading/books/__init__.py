"""The part of the bookkeeping that reads the files, inside the tools image."""

"""A clean run of the analysis' code, whole or file by file."""

"""Keeping what the scanners found, and keeping it equal to the files."""

"""Runs every stage of the analysis, in order."""

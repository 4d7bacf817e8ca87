"""Phases, settings, the folder and its records."""

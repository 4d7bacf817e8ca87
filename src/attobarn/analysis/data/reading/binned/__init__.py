"""Observed data that are already histograms."""

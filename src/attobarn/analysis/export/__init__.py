"""Handing an analysis on, as a folder that rebuilds it with no model and no attobarn."""

"""From a template and results to a checked, typeset note."""

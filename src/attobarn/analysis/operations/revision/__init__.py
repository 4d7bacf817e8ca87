"""From comments on a note to its next version."""

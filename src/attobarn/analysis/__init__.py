"""An analysis: its phases, data views, checks, review and note."""

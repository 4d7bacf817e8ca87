"""The blinded regions: which events lie in them, and whether they can be what was meant."""

"""Bookkeeping: luminosities, cross-sections, sums of weights and luminosity masks."""

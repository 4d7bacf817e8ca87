"""The terms of the bookkeeping, which the settings and the records are made of."""

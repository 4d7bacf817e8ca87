"""Blinding by data views: what each phase may see of each sample."""

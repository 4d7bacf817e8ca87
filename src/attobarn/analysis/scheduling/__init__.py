"""Running Snakemake, here or through a scheduler, and following it."""

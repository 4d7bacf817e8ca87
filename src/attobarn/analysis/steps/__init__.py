"""One module for each Snakemake rule."""

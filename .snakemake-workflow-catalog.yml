usage:
  # Each step starts its own Apptainer container, so Snakemake needs no --sdm for that.
  software-stack-deployment:
    conda: false
    apptainer: true
    report: true
  report: true

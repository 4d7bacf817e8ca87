# The analysis that `pixi run all` carries out here. README.md explains each key.
example: zprime
base_dir: analyses

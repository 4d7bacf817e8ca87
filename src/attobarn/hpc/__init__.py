"""Batch systems and the services of computing centres: Slurm, Globus and IRI."""

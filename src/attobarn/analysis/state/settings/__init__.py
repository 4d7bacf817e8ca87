"""The parts of `analysis.yaml` that have a form of their own."""

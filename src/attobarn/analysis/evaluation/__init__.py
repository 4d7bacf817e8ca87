"""Scoring a model on analyses of simulated data whose truth it cannot see."""

"""Particle-physics analyses by LLM agents, with trust enforced by program."""

__version__ = "0.1.0"

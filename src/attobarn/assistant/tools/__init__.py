"""The tools that only the everyday agent has."""

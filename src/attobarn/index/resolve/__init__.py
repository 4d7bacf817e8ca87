"""Finding the definition that a name in the code stands for."""

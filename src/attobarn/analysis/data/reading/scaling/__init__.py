"""The secret factor: which columns it multiplies, and which rows would give it away."""

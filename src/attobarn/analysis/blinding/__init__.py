"""Who may see what: the gate, mounts, views and going back."""

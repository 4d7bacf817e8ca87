"""What the note must contain and disclose."""

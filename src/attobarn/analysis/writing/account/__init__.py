"""What the program itself says in a note, from its records."""

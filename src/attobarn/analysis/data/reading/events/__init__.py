"""What an event is in a sample, and keeping its number from counting the hidden ones."""

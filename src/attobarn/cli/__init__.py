"""The `attobarn` command."""

"""What each tool computes for one codebase."""

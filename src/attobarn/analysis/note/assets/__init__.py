"""What sets a note. This folder is copied into the tools image, and run there."""

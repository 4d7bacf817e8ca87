"""The code that reads events. It runs inside the tools image."""

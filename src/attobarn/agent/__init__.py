"""The agent loop, its journal and its tools."""

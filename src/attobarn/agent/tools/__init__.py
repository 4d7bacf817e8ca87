"""What an agent can do: the tool type, and the tools that act in a sandbox."""

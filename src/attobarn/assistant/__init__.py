"""The everyday agent: chats, modes, and the three ways to talk to it (plain, REPL, TUI)."""

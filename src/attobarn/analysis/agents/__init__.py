"""Roles, their briefs and prompts, and what they will cost."""

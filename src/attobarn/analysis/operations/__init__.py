"""What a person does to an analysis: create, approve, supply, discuss."""

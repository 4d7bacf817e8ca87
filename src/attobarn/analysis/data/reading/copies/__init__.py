"""Finding the observed events in anything else that agents are given."""

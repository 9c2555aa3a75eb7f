"""Use cases that change an index."""

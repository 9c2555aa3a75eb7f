"""Use cases that read an index to name plants."""

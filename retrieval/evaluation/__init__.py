"""Use cases that compare results with the truth."""

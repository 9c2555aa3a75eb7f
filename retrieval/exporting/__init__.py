"""A survey, with its review decisions applied, in the forms that ecologists' tools read."""

"""Random points: drawing them, and taking in those of other programs. `estimation` works out what they show."""

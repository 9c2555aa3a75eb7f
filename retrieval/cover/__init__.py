"""How much of a photo each species covers, once it is known which are there."""

"""Which species a photo shows, from its tiles and from the places that people have labelled."""

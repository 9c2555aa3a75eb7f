"""Finding, decoding and tiling photos."""

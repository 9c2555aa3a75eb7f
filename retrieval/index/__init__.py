"""The store: segments of vectors, their catalogue, and search. It knows nothing of photos."""

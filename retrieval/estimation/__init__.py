"""Mean cover and its change: the sample of points, the design of the study, and their intervals."""

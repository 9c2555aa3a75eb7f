"""Scorers, priors, pooling and selection, and the recipes that combine them. Arrays in, arrays out."""

"""Suggesting quadrats' frames from those that a person placed."""

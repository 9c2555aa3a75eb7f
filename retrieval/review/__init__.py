"""Checking a survey by eye: the decisions, and the local page that collects them."""

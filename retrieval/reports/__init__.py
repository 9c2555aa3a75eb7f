"""Results as tables, submissions and HTML."""

"""A survey with its decisions and its index: the one way to change them, for the page, the terminal and programs."""

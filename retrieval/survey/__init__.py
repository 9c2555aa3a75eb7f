"""A survey: its file, the seasons that join it, and its records once the decisions are applied."""

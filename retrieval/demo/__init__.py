"""The demo, and the made-up plants that it draws."""

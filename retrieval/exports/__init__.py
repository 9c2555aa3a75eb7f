"""The files that a survey can be exported as. `formats.py` is their one table."""

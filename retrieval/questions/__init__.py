"""Active learning: which place of a survey is most worth asking a person about, and when to stop asking."""

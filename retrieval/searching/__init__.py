"""The survey as an index: its windows in FAISS, and the places among them that are most like a query."""

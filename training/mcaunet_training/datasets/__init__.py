"""Data sets in every layout that is read, as one kind of entry. No torch."""

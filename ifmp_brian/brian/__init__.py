"""A wired circuit as Brian2 objects, and their simulation."""

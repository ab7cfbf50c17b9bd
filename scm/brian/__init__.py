"""A described network as Brian2 objects, and as a standalone project."""

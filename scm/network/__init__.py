"""The frozen description of a network, and its file. Nothing here imports torch or Brian2."""

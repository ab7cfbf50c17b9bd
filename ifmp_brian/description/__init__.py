"""What a circuit is, and what it should compute. Nothing here imports Brian2."""

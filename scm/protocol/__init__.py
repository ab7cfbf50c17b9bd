"""The paper's experiments: its warm starts, the readouts that it compares, and its tables."""

"""What the `ifmp` and `scm` commands are made of."""

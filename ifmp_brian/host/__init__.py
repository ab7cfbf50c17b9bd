"""The machine that it runs on: files, caches, cores and the terminal."""

"""The frozen description of a network, and its ways in and out: files, Norse modules and NIR graphs."""

"""Graphs in the Neuromorphic Intermediate Representation, in and out."""

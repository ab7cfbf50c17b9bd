"""Circuits and classifiers as files: saved models, standalone projects and netlists."""

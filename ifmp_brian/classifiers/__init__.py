"""The scikit-learn classifiers, and their training."""

"""A network's scores, its costs, and its agreement with its twin."""

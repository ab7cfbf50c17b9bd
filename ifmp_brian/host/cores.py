"""How many cores to keep busy."""

import os

from joblib import cpu_count


def core_count() -> int:
    """Every core that this process may use, unless OMP_NUM_THREADS limits it, as joblib's workers do."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(limit)) if limit.isdigit() else cpu_count()

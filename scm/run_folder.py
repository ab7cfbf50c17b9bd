"""The files of a run folder."""

import shutil
from pathlib import Path

from ifmp_brian.storage import DRAFT_PREFIX, check_destination

MODEL_FILE, REPORT_FILE, CHECKPOINT_FILE = "model.npz", "report.json", "checkpoint.pt"


def check_run_folder(folder: Path, force: bool) -> None:
    """Raise unless a run may be written there: it is new or empty, holds only a checkpoint, or `force` is set."""
    unfinished = {path.name for path in folder.glob("[!.]*")} <= {CHECKPOINT_FILE}
    check_destination(folder, force or unfinished, folder=True)


def remove_drafts(folder: Path) -> None:
    """Those that a process left when it was killed in the middle of a write."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft)

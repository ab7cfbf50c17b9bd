"""DVS128-Gesture as IBM published it, and the SCM paper used it: long recordings with tables of labelled times."""

import csv
from pathlib import Path

from scm.data.recordings import Listing, Sample
from scm.events import EventLayout

# tonic's names, so that a network trained on one variant can be scored on the other.
CLASSES = (
    *("Hand clapping", "Right hand wave", "Left hand wave", "Right arm cw", "Right arm ccw", "Left arm cw"),
    *("Left arm ccw", "Arm roll", "Air drums", "Air guitar", "Other gestures"),
)


def is_ibm_gesture(folder: Path) -> bool:
    return (folder / "trials_to_train.txt").is_file()


def list_ibm_gesture(folder: Path, split: str) -> Listing:
    samples = []
    for trial in (folder / f"trials_to_{split}.txt").read_text(encoding="utf-8-sig").split():
        table = folder / f"{Path(trial).stem}_labels.csv"
        names = {str(number): name for number, name in enumerate(CLASSES, 1)}
        try:
            for row in csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines(), restval=""):
                window = int(row["startTime_usec"]), int(row["endTime_usec"])
                samples.append(Sample(folder / trial, names[row["class"]], window))
        except (KeyError, ValueError) as error:
            raise ValueError(f"{table} is not a table of class, startTime_usec and endTime_usec: {error}") from error
    details = {"variant": "IBM's DVS128-Gesture, as in the SCM paper", "complete": {"train": 1176, "test": 288}}
    return Listing(samples, "IBM's DVSGesture", EventLayout(sensor=(128, 128), drop_strays=True), details)

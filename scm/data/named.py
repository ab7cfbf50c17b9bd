"""The published data sets that load by name, with the SCM paper's framing and splits."""

import hashlib
import os
import re
import sys
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from ifmp_brian.requirements import require_extra
from scm.data.cache import locked
from scm.data.framing import Framing
from scm.data.gesture import CLASSES, is_ibm_gesture, list_ibm_gesture
from scm.data.recordings import Listing, Sample
from scm.events import EventLayout, find_recordings

SPLIT_SEED = 0


@dataclass(frozen=True)
class Published:
    framing: Framing
    layout: EventLayout
    suffix: str
    variant: str
    counts: dict[str, int]  # of a complete copy
    folders: dict[str, str] | None = None  # where each split unpacks, if the data set has its own
    test_share: float = 0.0


DATASETS = {
    "NMNIST": Published(
        Framing(),
        EventLayout(sensor=(34, 34)),
        ".bin",
        "N-MNIST",
        {"train": 60_000, "test": 10_000},
        {"train": "Train", "test": "Test"},
    ),
    "DVSGesture": Published(
        Framing(40, (32, 32), by="count"),
        EventLayout("xypt", "ms", (128, 128)),
        ".npy",
        "tonic's cut of DVS128-Gesture (the SCM paper's has 1,176 training and 288 test samples)",
        {"train": 1077, "test": 264},
        {"train": "ibmGestureTrain", "test": "ibmGestureTest"},
    ),
    "CIFAR10DVS": Published(
        Framing(20, (32, 32), by="count"),
        EventLayout(sensor=(128, 128)),
        ".aedat4",
        "CIFAR10-DVS as AEDAT 4",
        {"train": 9000, "test": 1000},
        test_share=0.1,
    ),
    "ASLDVS": Published(
        Framing(20, (32, 32), by="count"),
        EventLayout(sensor=(180, 240)),
        ".mat",
        "ASL-DVS of 100,800 samples at 240x180 (the SCM paper's has 211,392)",
        {"train": 80_640, "test": 20_160},
        test_share=0.2,
    ),
}
_SPELLINGS = {name.lower(): name for name in DATASETS} | dict.fromkeys(
    ("dvs128gesture", "ibmgesture", "ibmdvsgesture", "ibmdvs128gesture", "dvsg"), "DVSGesture"
)
_SPELLINGS |= {"dvscifar10": "CIFAR10DVS", "c10dvs": "CIFAR10DVS"}


def dataset_name(data: str | Path) -> str | None:
    """The usual spelling of the data set that `data` names. A folder that exists names none, except IBM's gestures."""
    if Path(data).is_dir():
        return "DVSGesture" if is_ibm_gesture(Path(data)) else None
    return _SPELLINGS.get(re.sub(r"[-_ ]", "", str(data)).lower())


def dataset_folder(name: str) -> Path:
    return Path(os.environ.get("SCM_DATA") or Path.home() / ".cache" / "tonic").expanduser() / name


def list_dataset(name: str, root: Path, split: str) -> Listing:
    """A split of the data set in `root`, which tonic fills if need be."""
    published = DATASETS[name]
    for original in (root, root / "DvsGesture"):
        if name == "DVSGesture" and is_ibm_gesture(original):
            return list_ibm_gesture(original, split)
    folder = root / (published.folders[split] if published.folders else "")
    samples = [Sample(path, _label(name, path)) for path in _fetch(name, split, root, folder)]
    details: dict[str, object] = {"variant": published.variant, "complete": published.counts}
    if published.test_share:
        samples = _seeded_split(samples, published.test_share, split)
        details |= {"seed": SPLIT_SEED, "test_share": published.test_share, "recordings": list(map(_key, samples))}
    return Listing(samples, f"tonic's {name}", published.layout, details)


def _label(name: str, path: Path) -> str:
    if name != "DVSGesture":
        return path.parent.name
    if not (path.stem.isdecimal() and int(path.stem) < len(CLASSES)):
        raise ValueError(f"{path} is not named for a gesture, 0 to {len(CLASSES) - 1}: move it away")
    return CLASSES[int(path.stem)]


def _fetch(name: str, split: str, root: Path, folder: Path) -> list[Path]:
    require_extra("dvs", "tonic")
    import tonic.datasets

    def unpacked() -> list[Path]:
        found = find_recordings(folder) if folder.is_dir() else []
        return [path for path in found if path.suffix == published.suffix and path.parent != folder]

    published, dataset = DATASETS[name], getattr(tonic.datasets, name)
    prefix, options = (f"{split}_", {"train": split == "train"}) if published.folders else ("", {})
    archive = root / getattr(dataset, f"{prefix}filename")
    unfinished = root / f".unpacking-{archive.name}"
    remedy = f"save {getattr(dataset, f'{prefix}url')} as {archive}"
    with locked(str(root)):
        # tonic would download again for someone who has deleted the archive after unpacking it.
        if (paths := unpacked()) and not archive.exists():
            return paths
        if unfinished.exists():  # tonic takes a tenth of the files for all of them
            dataset = type(name, (dataset,), {"_check_exists": lambda _: False})
        elif len(paths) >= _complete(published, split):
            return paths
        with suppress(OSError):
            root.mkdir(parents=True, exist_ok=True)
            unfinished.touch()
        try:
            # tonic ends by making its own list of the files, which fails on stray ones and is not needed.
            with redirect_stdout(sys.stderr), suppress(ValueError, KeyError):
                dataset(str(root.parent), **options)
        except (OSError, RuntimeError, EOFError, HTTPException, zipfile.BadZipFile, tarfile.TarError) as error:
            raise OSError(f"tonic could not get {name} ({error}): {remedy}") from error
        with suppress(OSError):
            unfinished.unlink()
    if not (paths := unpacked()):
        raise FileNotFoundError(f"{folder} has no {published.suffix} recordings: {remedy}")
    return paths


def _complete(published: Published, split: str) -> int:
    return published.counts[split] if published.folders else sum(published.counts.values())


def _key(sample: Sample) -> str:
    return f"{sample.label}/{sample.path.name}"


def _seeded_split(samples: Sequence[Sample], test_share: float, split: str) -> list[Sample]:
    """Hashes of the names shuffle each class, so that the split is the same under any NumPy and file system."""
    classes = defaultdict(list)
    for sample in samples:
        classes[sample.label].append(_key(sample))
    tested = set()
    for keys in classes.values():
        keys.sort(key=lambda key: hashlib.sha256(os.fsencode(f"{SPLIT_SEED}/{key}")).digest())
        tested.update(keys[: max(round(test_share * len(keys)), len(keys) > 1)])
    return [sample for sample in samples if (_key(sample) in tested) == (split == "test")]

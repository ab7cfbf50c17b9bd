"""Read a data set's split as frames: from shards, from class folders of recordings, or through tonic."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ifmp_brian.progress import progress_bar
from ifmp_brian.requirements import require_extra
from ifmp_brian.storage import open_arrays
from ifmp_brian.validation import check_count, check_given
from scm.data.frames import EVENT, to_frames

DEFAULT_STEPS = 9
NAMED = ("NMNIST",)
MAX_FRAME_VALUES = 2**33


@dataclass(frozen=True)
class Split:
    frames: np.ndarray  # (N, T, 2, H, W) event counts
    labels: np.ndarray  # (N,) class names
    source: str


def load_split(
    data: str | Path,
    split: str,
    steps: int | None = None,
    size: tuple[int, int] | None = None,
    limit: int | None = None,
) -> Split:
    """The "train" or "test" split of a folder, or of a tonic data set by name.

    Recordings become `steps` frames of `size`, (height, width); by default 9, and as large as their events
    need. Shards must already fit. `limit` keeps that many samples, evenly spread over the split.
    """
    check_given(check_count, steps=steps, limit=limit)
    root = Path(data)
    if root.is_dir():
        folder, source = _split_folder(root, split), root.resolve().name
    elif str(data).upper().replace("-", "") in NAMED:
        folder, source, size = _tonic_folder(split), "tonic's NMNIST", size or (34, 34)
    else:
        raise FileNotFoundError(f"{data} is neither a folder nor a data set's name ({', '.join(NAMED)})")
    shards = _visible(folder, ".npz")
    recordings = [path for child in _visible(folder) if child.is_dir() for path in _visible(child, ".bin")]
    if bool(shards) == bool(recordings):
        raise ValueError(
            f"{folder} must hold either .npz shards or class folders of .bin recordings, "
            f"but has {len(shards)} and {len(recordings)}"
        )
    if shards:
        frames, labels = _read_shards(shards, steps, size)
        kept = _spread(len(labels), limit)
        return Split(frames[kept], labels[kept], source)
    recordings = list(np.array(recordings)[_spread(len(recordings), limit)])
    labels = np.array([path.parent.name for path in recordings])
    return Split(_read_recordings(recordings, steps or DEFAULT_STEPS, size), labels, source)


def _visible(folder: Path, suffix: str = "") -> list[Path]:
    """A folder's entries, without the hidden ones that macOS and Jupyter leave."""
    return sorted(p for p in folder.iterdir() if not p.name.startswith(".") and p.name.lower().endswith(suffix))


def _spread(count: int, limit: int | None) -> slice | np.ndarray:
    # Class folders are in label order, so the first few samples would all be of one class.
    return slice(None) if limit is None or limit >= count else np.arange(limit) * count // limit


def _split_folder(root: Path, split: str) -> Path:
    found = [path for path in _visible(root) if path.is_dir() and path.name.lower() == split]
    if len(found) != 1:
        raise FileNotFoundError(f"{root} must hold one folder named {split}, in any letter case, but has {len(found)}")
    return found[0]


def _tonic_folder(split: str) -> Path:
    """Where tonic has unpacked a split of N-MNIST, after downloading it if need be."""
    require_extra("dvs", "tonic")
    from tonic.datasets import NMNIST

    root = Path(os.environ.get("SCM_DATA") or Path.home() / ".cache" / "tonic").expanduser()
    try:
        dataset = NMNIST(str(root), train=split == "train")
    except (OSError, RuntimeError) as error:
        url, name = getattr(NMNIST, f"{split}_url"), getattr(NMNIST, f"{split}_filename")
        raise OSError(f"tonic could not get N-MNIST ({error}): save {url} as {root / 'NMNIST' / name}") from error
    return Path(dataset.location_on_system, dataset.folder_name)


def _read_shards(
    paths: Sequence[Path], steps: int | None, size: tuple[int, int] | None
) -> tuple[np.ndarray, np.ndarray]:
    all_frames, all_labels = [], []
    with progress_bar("Reading shards", len(paths), "shard") as bar:
        for path in paths:
            with open_arrays(path, "a shard of frames and labels") as arrays:
                frames, labels = arrays["frames"], arrays["labels"]
                _check_shard(frames, labels)
            steps, size = steps or frames.shape[1], size or frames.shape[3:]
            if frames.shape[1:] != (steps, 2, *size):
                raise ValueError(f"{path} has samples of shape {frames.shape[1:]}, where {(steps, 2, *size)} is needed")
            all_frames.append(frames)
            all_labels.append((labels.astype(np.int64) if labels.dtype.kind == "f" else labels).astype(str))
            bar.update()
    return np.concatenate(all_frames), np.concatenate(all_labels)


def _check_shard(frames: np.ndarray, labels: np.ndarray) -> None:
    if frames.ndim != 5 or frames.size == 0 or labels.shape != frames.shape[:1]:
        raise ValueError(f"it has shapes {frames.shape} and {labels.shape}, not (N, T, 2, H, W) and (N,)")
    if frames.dtype.kind not in "biuf" or not (frames.min() >= 0 and frames.max() < np.inf):
        raise ValueError("its frames are not all finite counts from 0")
    if labels.dtype.kind == "f" and not (np.isfinite(labels).all() and (labels == np.round(labels)).all()):
        raise ValueError("its labels are not all whole numbers or text")


def _read_recordings(paths: Sequence[Path], steps: int, size: tuple[int, int] | None) -> np.ndarray:
    if size is None:
        extents = [(e["y"].max(initial=0), e["x"].max(initial=0)) for e in map(read_events, paths)]
        height, width = (int(extent) + 1 for extent in np.max(extents, axis=0))
    else:
        height, width = size
    shape = (len(paths), steps, 2, height, width)
    if np.prod(shape, dtype=float) > MAX_FRAME_VALUES:
        raise ValueError(f"frames of shape {shape} are over the limit of {MAX_FRAME_VALUES:,} values: use fewer steps")
    frames = np.zeros(shape, np.uint8)
    with progress_bar("Reading recordings", len(paths), "file") as bar:
        for n, path in enumerate(paths):
            events = read_events(path)
            try:
                counted = to_frames(events, steps, height, width)
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from error
            frames = frames.astype(np.promote_types(frames.dtype, counted.dtype), copy=False)
            frames[n] = counted
            bar.update()
    return frames


def read_events(path: str | Path) -> np.ndarray:
    """The events of a recording in N-MNIST's .bin format, with fields x, y, t (in µs) and p."""
    require_extra("dvs", "tonic")
    from tonic.io import read_mnist_file

    if (length := Path(path).stat().st_size) % 5:
        raise ValueError(f"{path} is cut short or is no .bin recording: events take 5 bytes, and it has {length}")
    return read_mnist_file(str(path), dtype=EVENT)

"""Read a data set's split as frames: from shards, from class folders of recordings, or by name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ifmp_brian.validation import check_choice, check_count, check_given
from scm.data.cache import cached_frames, passing_frames
from scm.data.framing import Framing
from scm.data.named import DATASETS, dataset_folder, dataset_name, list_dataset
from scm.data.recordings import Listing, Sample, stream_recordings
from scm.data.shards import stream_shards, survey_shards
from scm.events.files import find_recordings, visible
from scm.events.layout import EventLayout


@dataclass(frozen=True)
class Split:
    frames: np.ndarray  # (N, T, 2, H, W) event counts; a read-only memory map if large
    labels: np.ndarray  # (N,) class names
    source: str
    framing: Framing | None = None  # with nothing left open
    lengths: np.ndarray | None = None  # (N,) frames before the padding, if recordings were cut by bin_ms
    details: dict[str, Any] = field(default_factory=dict)  # the variant, its counts and its split, fit for JSON


def load_split(
    data: str | Path,
    split: str,
    steps: int | None = None,
    size: tuple[int, int] | None = None,
    limit: int | None = None,
    *,
    framing: Framing | None = None,
    layout: EventLayout | None = None,
) -> Split:
    """The "train" or "test" split of a folder, or of a published data set by name.

    What `framing` leaves open comes from the name's preset, or from the data. `steps` and `size`, (height, width),
    override it; `size` is also taken for the sensor's where nothing else states that, so shards must have it already.
    `limit` keeps that many samples, evenly spread over the split.
    """
    check_given(check_count, limit=limit)
    framing, layout, root = framing or Framing(), layout or EventLayout(), Path(data)
    given = Framing(steps, size)
    framing = replace(framing, steps=given.steps or framing.steps, size=given.size or framing.size)
    sensor = None if framing.sensor else given.size
    if name := dataset_name(data):
        check_choice("split", split, ("train", "test"))
        root = root if root.is_dir() else dataset_folder(name)
        listing, preset = list_dataset(name, root, split), DATASETS[name].framing
        framing = framing.over(preset)
        if sensor and not preset.size:
            listing = replace(listing, layout=replace(listing.layout, sensor=sensor))
    elif root.is_dir():
        folder, source = _split_folder(root, split), root.resolve().name
        shards = [path for path in visible(folder) if path.suffix.lower() == ".npz"]
        classes = [path for path in visible(folder) if path.is_dir()]
        samples = [Sample(path, child.name) for child in classes for path in find_recordings(child)]
        if bool(shards) == bool(samples):
            raise ValueError(
                f"{folder} must hold either .npz shards or class folders of recordings, "
                f"but has {len(shards)} and {len(samples)}"
            )
        if shards:
            return _load_shards(shards, replace(framing, sensor=framing.sensor or sensor), limit, source)
        listing = Listing(samples, source, replace(layout, sensor=layout.sensor or sensor), {"variant": "recordings"})
    else:
        raise FileNotFoundError(f"{data} is neither a folder nor a data set's name ({', '.join(DATASETS)})")
    if not listing.samples:
        raise ValueError(f"{root} has too few recordings for a {split} split")
    return _load_listing(listing, f"{root.resolve()}:{split}", framing, limit)


def load_recordings(
    paths: str | Path | Iterable[str | Path], framing: Framing, layout: EventLayout | None = None
) -> Split:
    """The frames of these recordings, and of those in and below these folders. The labels are their paths."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not (found := find_recordings(path) if path.is_dir() else [path]):
            raise FileNotFoundError(f"{path} holds no recordings")
        files += found
    if not files:
        raise ValueError("no recordings were given")
    samples = [Sample(path, str(path)) for path in files]
    frames, note = passing_frames(stream_recordings(samples, framing, layout or EventLayout()))
    return _framed(frames, note, samples, "recordings", {})


def _split_folder(root: Path, split: str) -> Path:
    found = [path for path in visible(root) if path.is_dir() and path.name.lower() == split]
    if len(found) != 1:
        raise FileNotFoundError(f"{root} must hold one folder named {split}, in any letter case, but has {len(found)}")
    return found[0]


def _spread(count: int, limit: int | None) -> np.ndarray:
    # Class folders are in label order, so the first few samples would all be of one class.
    kept = min(limit or count, count)
    return np.arange(kept) * count // kept


def _counts(labels: Sequence[str], used: int) -> dict[str, Any]:
    return {"samples": len(labels), "used": used, "classes": dict(sorted(Counter(labels).items()))}


def _load_shards(paths: Sequence[Path], framing: Framing, limit: int | None, source: str) -> Split:
    by_shard, framing = survey_shards(paths, framing)
    labels = np.concatenate(by_shard)
    wanted = np.zeros(len(labels), bool)
    wanted[_spread(len(labels), limit)] = True
    masks = np.split(wanted, np.cumsum(list(map(len, by_shard)))[:-1])
    settings, origin = (framing, int(wanted.sum())), str(paths[0].parent.resolve())
    frames, _ = cached_frames(origin, paths, settings, lambda: stream_shards(paths, masks, framing))
    details = {"variant": "shards", **_counts(labels.tolist(), len(frames))}
    return Split(frames, labels[wanted], source, framing, None, details)


def _load_listing(listing: Listing, origin: str, framing: Framing, limit: int | None) -> Split:
    samples = [listing.samples[n] for n in _spread(len(listing.samples), limit)]
    frames, note = cached_frames(
        origin,
        [sample.path for sample in listing.samples],
        (framing, listing.layout, [sample.window for sample in samples]),
        lambda: stream_recordings(samples, framing, listing.layout),
    )
    details = {**listing.details, **_counts([sample.label for sample in listing.samples], len(samples))}
    return _framed(frames, note, samples, listing.source, details)


def _framed(
    frames: np.ndarray, note: dict[str, Any], samples: Sequence[Sample], source: str, details: dict[str, Any]
) -> Split:
    framing, lengths = Framing(**note["framing"]), None
    if framing.bin_ms:
        lengths = np.minimum(note["needed"], frames.shape[1])
        details = {**details, "longer_than_frames": int((lengths < note["needed"]).sum())}
    return Split(frames, np.array([sample.label for sample in samples]), source, framing, lengths, details)

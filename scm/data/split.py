"""Read a data set's split as frames: from shards, from class folders of recordings, or by name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ifmp_brian.validation import check_choice, check_count, check_given
from scm.data.cache import cached_frames, passing_frames
from scm.data.folders import list_folder, mention, passed_over, split_files, split_folder
from scm.data.framing import Framing
from scm.data.named import DATASETS, dataset_folder, dataset_name, list_dataset
from scm.data.recordings import Listing, Sample, samples_in, stream_recordings
from scm.data.shards import stream_shards, survey_shards
from scm.events.folders import find_recordings
from scm.events.layout import EventLayout


@dataclass(frozen=True)
class Split:
    frames: np.ndarray  # (N, T, C, H, W) or (N, T, channels) event counts; a read-only memory map if large
    labels: np.ndarray  # (N,) class names
    source: str = "arrays"
    framing: Framing | None = None  # with nothing left open
    lengths: np.ndarray | None = None  # (N,) frames before the padding, if samples differ in length
    details: dict[str, Any] = field(default_factory=dict)  # the variant, its counts and its split, fit for JSON
    notes: tuple[str, ...] = ()  # a sentence for each kind of thing that was left out, empty or lengthened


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
        published, root = DATASETS[name], root if root.is_dir() else dataset_folder(name)
        _check_unused(layout, published.layout, name)
        listing, framing = list_dataset(name, root, split), framing.over(published.framing)
        if sensor and not published.framing.size:
            listing = replace(listing, layout=replace(listing.layout, sensor=sensor))
    elif root.is_dir():
        shards, listing = list_folder(root, split, layout)
        if shards:
            return _load_shards(shards, listing, replace(framing, sensor=framing.sensor or sensor), limit)
        listing = replace(listing, usual_sensor=sensor)
    else:
        raise FileNotFoundError(f"{data} is neither a folder nor a data set's name ({', '.join(DATASETS)})")
    if not listing.samples:
        raise ValueError(f"{root} has too few recordings for a {split} split")
    return _load_listing(listing, f"{root.resolve()}:{split}", framing, limit)


def holds_shards(data: str | Path, split: str) -> bool:
    """Whether that split is frames already. What is neither a folder nor a name is left for `load_split` to refuse."""
    if dataset_name(data) or not (root := Path(data)).is_dir():
        return not dataset_name(data)
    return not split_files(root, split) and any(split_folder(root, split).glob("*.[nN][pP][zZ]"))


def load_recordings(
    paths: str | Path | Iterable[str | Path],
    framing: Framing,
    layout: EventLayout | None = None,
    *,
    usual_sensor: tuple[int, int] | None = None,
) -> Split:
    """The frames of these recordings, and of those in and below these folders. The labels are their paths.

    A recording without events is refused. `usual_sensor` is taken for files whose sensor nothing else states.
    """
    files, others = [], []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        found, passed = find_recordings(path) if path.is_dir() else ([path], [])
        if not found:
            raise FileNotFoundError(f"{path} holds no recordings")
        files += found
        others += passed
    if not files:
        raise ValueError("no recordings were given")
    samples = [sample for path in files for sample in samples_in(path, "") or [Sample(path, "")]]
    samples = [replace(sample, label=sample.title) for sample in samples]
    listing = Listing(samples, "recordings", layout or EventLayout(), {}, passed_over(others), usual_sensor)
    frames, note = passing_frames(stream_recordings(listing, framing))
    if 0 in note["events"]:
        raise ValueError(f"{samples[note['events'].index(0)].title} holds no events, so it has no class")
    return framed(frames, note, listing, framing)


def _check_unused(layout: EventLayout, own: EventLayout, what: str) -> None:
    """Refuse a setting for recordings that would not act on data whose layout is known."""
    for name, value in asdict(layout).items():
        if value is not None and value is not False and value != getattr(own, name):
            raise ValueError(f"`EventLayout.{name}` cannot act on {what}, whose layout is fixed: leave it out")


def _spread(count: int, limit: int | None) -> np.ndarray:
    # Class folders are in label order, so the first few samples would all be of one class.
    kept = min(limit or count, count)
    return np.arange(kept) * count // kept


def _counts(labels: Sequence[str], used: int) -> dict[str, Any]:
    return {"samples": len(labels), "used": used, "classes": dict(sorted(Counter(labels).items()))}


def _lost_classes(labels: Iterable[str], kept: Iterable[str]) -> tuple[str, ...]:
    lost = sorted(set(labels) - set(kept))
    return (f"The limit leaves out all of the classes {lost[:10]}",) if lost else ()


def _load_shards(paths: Sequence[Path], listing: Listing, framing: Framing, limit: int | None) -> Split:
    by_shard, framing = survey_shards(paths, framing)
    _check_unused(listing.layout, EventLayout(sensor=framing.sensor), "shards")
    labels = np.concatenate(by_shard)
    wanted = np.zeros(len(labels), bool)
    wanted[_spread(len(labels), limit)] = True
    masks = np.split(wanted, np.cumsum(list(map(len, by_shard)))[:-1])
    settings, origin = (framing, int(wanted.sum())), str(paths[0].parent.resolve())
    frames, _ = cached_frames(origin, paths, settings, lambda: stream_shards(paths, masks, framing))
    details = {"variant": "shards", **_counts(labels.tolist(), len(frames))}
    notes = listing.notes + _lost_classes(labels.tolist(), labels[wanted].tolist())
    return Split(frames, labels[wanted], listing.source, framing, None, details, notes)


def _load_listing(listing: Listing, origin: str, framing: Framing, limit: int | None) -> Split:
    samples = [listing.samples[n] for n in _spread(len(listing.samples), limit)]
    labels = [sample.label for sample in listing.samples]
    notes = listing.notes + _lost_classes(labels, (sample.label for sample in samples))
    used = replace(listing, samples=samples, details=listing.details | _counts(labels, len(samples)), notes=notes)
    frames, note = cached_frames(
        origin,
        list(dict.fromkeys(sample.path for sample in listing.samples)),
        (
            framing,
            listing.layout,
            listing.usual_sensor,
            [(sample.path.name, sample.window, sample.number) for sample in samples],
        ),
        lambda: stream_recordings(used, framing),
    )
    filled = {sample.label for sample, events in zip(samples, note["events"], strict=True) if events}
    if hollow := [sample for sample in samples if sample.label not in filled]:
        raise ValueError(f"the class {hollow[0].label!r} has only recordings without events, such as {hollow[0].title}")
    return framed(frames, note, used, framing)


def framed(frames: np.ndarray, note: dict[str, Any], listing: Listing, asked: Framing) -> Split:
    def those(marks: Iterable[object]) -> list[str]:
        return [sample.title for sample, mark in zip(listing.samples, marks, strict=True) if mark]

    framing, lengths, details = Framing(**note["framing"]), None, listing.details
    notes = listing.notes + mention("No events are in", those(not count for count in note["events"]))
    notes += mention(f"{sum(note['dropped']):,} stray event(s) were left out of", those(note["dropped"]))
    if framing.bin_ms:
        lengths = np.array(note["needed"])
        longer = those(lengths > (asked.steps or frames.shape[1]))
        details = {**details, "longer_than_frames": len(longer)}
        notes += mention(f"Up to {frames.shape[1]:,} frames, and not {asked.steps}, are needed for", longer)
    labels = np.array([sample.label for sample in listing.samples])
    return Split(frames, labels, listing.source, framing, lengths, details, notes)

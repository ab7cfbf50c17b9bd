"""List a split of the user's own folder, and account for every file in it."""

from collections.abc import Sequence
from pathlib import Path

from scm.data.recordings import Listing, Sample
from scm.events.folders import find_recordings, sort_out, visible
from scm.events.layout import EventLayout


def list_folder(root: Path, split: str, layout: EventLayout) -> tuple[list[Path], Listing]:
    """Its shards, or else a listing with its recordings."""
    folder = split_folder(root, split)
    entries = visible(folder)
    loose, others = sort_out([path for path in entries if not path.is_dir()])
    shards = [path for path in loose if path.suffix.lower() == ".npz"]
    if strays := [path for path in loose if path not in shards]:
        raise ValueError(f"{strays[0]} lies in no class folder: move it into one, or out of {folder}")
    classes = {path: find_recordings(path) for path in entries if path.is_dir()}
    samples = [Sample(path, child.name) for child, found in classes.items() for path in found.recordings]
    if bool(shards) == bool(samples):
        raise ValueError(
            f"{folder} must hold either .npz shards or class folders of recordings, "
            f"but has {len(shards)} and {len(samples)}"
        )
    if samples and (bare := [child for child, found in classes.items() if not found.recordings]):
        raise ValueError(f"the class folder {bare[0]} holds no recordings: fill it, or move it out")
    others += [path for found in classes.values() for path in found.passed_over]
    unused = [path for path in visible(root) if path.is_dir() and path.name.lower() not in ("train", "test")]
    notes = passed_over(others) + mention("Only train and test are read, and not", unused, "folder")
    return shards, Listing(samples, root.resolve().name, layout, {"variant": "recordings"}, notes)


def split_folder(root: Path, split: str) -> Path:
    found = [path for path in visible(root) if path.is_dir() and path.name.lower() == split]
    if len(found) != 1:
        raise FileNotFoundError(f"{root} must hold one folder named {split}, in any letter case, but has {len(found)}")
    return found[0]


def passed_over(paths: Sequence[Path]) -> tuple[str, ...]:
    return mention("No recording was found in", paths)


def mention(opening: str, paths: Sequence[Path], kind: str = "file") -> tuple[str, ...]:
    """A sentence that counts `paths` and names the first few, or none if there are none."""
    names = ", ".join(map(str, paths[:3])) + ", …" * (len(paths) > 3)
    return (f"{opening} {len(paths):,} {kind}{'s' * (len(paths) > 1)}: {names}",) if paths else ()

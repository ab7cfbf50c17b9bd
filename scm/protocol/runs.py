"""The training runs behind the paper's Tables 2 and 3, with the warm starts of its §4.2."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ifmp_brian.host.storage import replacing
from ifmp_brian.validation import check_count
from scm.data import Split, as_split
from scm.evaluation.scoring import class_numbers
from scm.protocol.readouts import READOUTS, compare_readouts
from scm.run_folder import SCORES_FILE, SCORES_KIND
from scm.scores import Scores
from scm.training.defaults import settings_for
from scm.training.identity import hash_of
from scm.training.readouts import Labelled
from scm.training.recipe import Recipe
from scm.training.team import Team, assemble
from scm.training.trained import TrainedBackbone, hold_out, number_classes, train_backbone

# Each (method, loss), and the loss whose surrogate-trained weights it starts from.
STARTS = {
    **{("surrogate", loss): None for loss in ("ce", "mse", "tet")},
    **{("surrogate", loss): start for loss, start in (("sce", "ce"), ("srl", "mse"), ("spikemax", "tet"))},
    **{(method, loss): loss for method in ("rewiring", "dspike") for loss in ("ce", "mse", "tet")},
}
Results = dict[tuple[str, str], list[dict[str, Scores]]]  # for each (method, loss) and seed, by readout
_KIND, _VERSION = SCORES_KIND, 1


def protocol_backbone(
    split: Split,
    recipe: Recipe,
    folder: str | Path,
    force: bool = False,
    team: Team | None = None,
    pretrained: bool = False,
) -> TrainedBackbone:
    """The protocol's run for the recipe's seed, method and loss. It is read from `folder` if it has finished."""
    recipe = recipe.filled({"method": "surrogate", "loss": "tet"})
    if (key := (str(recipe.method), str(recipe.loss))) not in STARTS:
        raise ValueError(f"the protocol has no run of the method {recipe.method} with the loss {recipe.loss}")
    root, start = Path(folder, f"seed{recipe.seed}"), STARTS[key]
    earlier = root / f"surrogate-{start}" if start else root / "images" if pretrained else None
    here = root / f"{recipe.method}-{recipe.loss}"
    return train_backbone(split, recipe, start_from=earlier, folder=here, force=force, team=team)


def run_protocol(
    split: Split,
    test: Split,
    recipe: Recipe,
    folder: str | Path,
    runs: int = 5,
    *,
    images: Split | None = None,
    device: str = "cpu",
    force: bool = False,
    log: Callable[[str], None] = lambda _: None,
) -> Results:
    """Train each of `STARTS` for `runs` seeds, and score its readouts on `test`. Finished work in `folder` is kept."""
    check_count("runs", runs)
    classes, targets = number_classes(split := as_split(split))
    class_numbers(classes, test)
    results: Results = {key: [] for key in STARTS}
    with assemble(device) as team:
        if len(hold_out(targets, recipe.validation)[1]) < team.size:
            raise ValueError("the protocol chooses on validation data, and has none: raise `Recipe.validation`")
        for seed in range(recipe.seed, recipe.seed + runs):
            if images:
                # What the recipe leaves open must suit the events, which take these weights over.
                pretraining = replace(recipe, seed=seed, loss="ce", method="surrogate", validation=0).filled(
                    settings_for(split.frames, np.arange(len(targets)), own_backbone=False)
                )
                train_backbone(
                    images, pretraining, folder=Path(folder, f"seed{seed}", "images"), force=force, team=team
                )
            for method, loss in STARTS:
                team.gather(None)  # the first process has saved the weights that this run starts from
                varied = replace(recipe, seed=seed, method=method, loss=loss)
                trained = protocol_backbone(split, varied, folder, force, team, images is not None)
                scores = _scored(trained, test, Path(folder, f"seed{seed}", f"{method}-{loss}"), team)
                results[method, loss].append(scores)
                if team.rank == 0:
                    log(f"Seed {seed}, {method}, {loss}: {scores['SCM'].spike_accuracy:.2%} from spikes with SCM")
    return results


def _scored(trained: TrainedBackbone, test: Split, folder: Path, team: Team) -> dict[str, Scores]:
    path, targets = folder / SCORES_FILE, class_numbers(trained.classes, test)
    stamp = {"kind": _KIND, "version": _VERSION, "of": hash_of(trained.head[0], targets, test.frames)}
    stored = team.gather(json.loads(path.read_text()) if path.exists() else {})[0]
    if stamp.items() <= stored.items() and stored["scores"].keys() == set(READOUTS):
        return {name: Scores(**values) for name, values in stored["scores"].items()}
    parts = team.share(trained.training), team.share(trained.validation), team.share(np.arange(len(targets)))
    sources = (trained.split, trained.targets), (trained.split, trained.targets), (test, targets)
    seen, held_out, tested = (
        Labelled.of(trained.features, *source, part) for source, part in zip(sources, parts, strict=True)
    )
    scores = compare_readouts(trained.head, seen, held_out, tested, team)
    if team.rank == 0:
        facts = {"settings": asdict(trained.recipe), "training_data": trained.split.details, "test_data": test.details}
        with replacing(path) as draft:
            draft.write_text(
                json.dumps(stamp | facts | {"scores": {k: asdict(v) for k, v in scores.items()}}, indent=1)
            )
    return scores

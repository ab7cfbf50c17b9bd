"""The two stages of Algorithm 1: train the backbone by surrogate gradients, then solve for the readout."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ifmp_brian.host.memory_maps import release_pages
from scm.data import Split
from scm.evaluation.scoring import tally_by_step
from scm.frameworks.torch_imports import nn
from scm.network.description import SpikingNetwork
from scm.network.layers import readout_layer
from scm.readout import GammaSearch, SCMClassifier, search_gamma
from scm.run_folder import check_run_folder, finish_run, working_folder
from scm.scores import Scores
from scm.training.recipe import Recipe
from scm.training.report import make_report, save_run
from scm.training.team import Team, assemble
from scm.training.trained import TrainedBackbone, check_start, train_backbone

# Fewer validation samples than this would choose γ by chance, so it stays at the paper's 0.01.
_ENOUGH_TO_SEARCH = 100


def train(
    split: Split,
    epochs: int | None = None,
    seed: int | None = None,
    log: Callable[[str], None] = lambda _: None,
    *,
    recipe: Recipe | None = None,
    backbone: nn.Module | None = None,
    start_from: str | Path | None = None,
    device: str = "cpu",
    folder: str | Path | None = None,
    force: bool = False,
) -> tuple[SpikingNetwork, Scores | None]:
    """Train a network, and score it on the samples held out for validation, if there are any.

    `epochs` and `seed` override the recipe's. `log` receives a line after each epoch. With a `folder`, the run is
    saved there, and continues from there if it was stopped. `force` trains anew; a finished run in
    `folder` stays whole until the new one is. See `train_backbone` for the rest.
    """
    given = {name: value for name, value in (("epochs", epochs), ("seed", seed)) if value is not None}
    recipe, folder = replace(recipe or Recipe(), **given), Path(folder) if folder else None  # type: ignore[arg-type]
    if folder:
        check_start(start_from, folder)
        check_run_folder(folder, force)
    working = folder and working_folder(folder, force)
    with assemble(device) as team:

        def announce(epoch: int, trained: TrainedBackbone) -> None:
            if team.rank == 0:
                log(f"Epoch {epoch}/{len(trained.losses)}: loss {trained.losses[epoch - 1]:.3f}")

        trained = train_backbone(
            split,
            recipe,
            backbone=backbone,
            start_from=start_from,
            folder=working,
            force=force,
            team=team,
            after_epoch=announce,
        )
        scratch = folder if folder and folder.is_dir() else None
        parts = team.share(trained.training), team.share(trained.validation)
        seen, held_out = ((trained.features(split.frames, part, scratch), trained.targets[part]) for part in parts)
        readout, search = fit_readout(seen, held_out, team)
        readouts = {"scm": (readout.coef_, readout.intercept_), "head": trained.head}
        by_step = {name: score_by_step(*held_out, *weights, team) for name, weights in readouts.items()}
        network = _with_readout(trained, readout, own=backbone is not None, start_from=start_from)
        if folder and working and team.rank == 0:
            by_step = by_step if len(trained.validation) else {}
            save_run(working, network, make_report(trained, network, readout, search, by_step, team))
            finish_run(folder, working)
    return network, by_step["scm"][-1] if len(trained.validation) else None


def fit_readout(
    seen: tuple[np.ndarray, np.ndarray], held_out: tuple[np.ndarray, np.ndarray], team: Team
) -> tuple[SCMClassifier, GammaSearch | None]:
    """Stage 2, on this process's share of the training and of the validation (features, targets)."""
    if sum(team.gather(len(held_out[1]))) < max(_ENOUGH_TO_SEARCH, team.size):
        return SCMClassifier().fit(*seen, distributed=team.size > 1), None
    search = search_gamma(*seen, *held_out, distributed=team.size > 1)
    return search.best, search


def score_by_step(
    features: np.ndarray, targets: np.ndarray, coef: np.ndarray, intercept: np.ndarray, team: Team
) -> list[Scores]:
    """A readout's scores over the whole team's samples, after each step. Without samples there are none."""
    totals = np.zeros((), np.int64)
    for start in range(0, len(features), 256):
        drive = features[start : start + 256] @ coef.T + intercept
        totals = totals + tally_by_step(drive > 0, drive, targets[start : start + 256])
        release_pages(features)
    total: Any = sum(team.gather(totals))
    return [Scores.from_tally(row) for row in total] if np.ndim(total) else []


def _with_readout(trained: TrainedBackbone, readout: SCMClassifier, own: bool, start_from: object) -> SpikingNetwork:
    backbone, split = trained.describe(), trained.split
    last = readout_layer(readout.coef_, readout.intercept_, backbone.shapes[backbone.readout], backbone.output)
    provenance = {
        "data": split.source,
        "framing": split.framing and asdict(split.framing),
        "training_samples": len(trained.training),
        "validation_samples": len(trained.validation),
        "backbone": type(trained.model.backbone).__name__ if own else trained.recipe.backbone,
        "started_from": start_from and Path(str(start_from)).name,
        "epochs": len(trained.losses),
        "seed": trained.recipe.seed,
    }
    return SpikingNetwork(backbone.input_shape, backbone.steps, (*backbone.layers, last), trained.classes, provenance)

"""Fig. 4 of Tang et al.: the backbone's own head and SCM, after each epoch."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from subset import LOSSES, RECIPE, SEEDS, TRAINING, Features, plot_spread

from scm import TrainedBackbone, train_backbone


def accuracies(loss: str, seed: int) -> list[list[float]]:
    found = []

    def measure(_: int, trained: TrainedBackbone) -> None:
        features = Features(trained)
        found.append([features.mp_accuracy(*trained.head), features.mp_accuracy(*features.scm())])

    train_backbone(TRAINING, replace(RECIPE, loss=loss, seed=seed), after_epoch=measure)
    return found


figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), sharey=True, layout="constrained")
epochs = range(1, RECIPE.epochs + 1)
for ax, loss in zip(axes, LOSSES, strict=True):
    baseline, scm = np.moveaxis([accuracies(loss, seed) for seed in SEEDS], 2, 0)
    plot_spread(ax, epochs, baseline, label="baseline")
    plot_spread(ax, epochs, scm, label="SCM")
    ax.set(title=loss.upper(), xlabel="epoch", xticks=epochs)
axes[0].set_ylabel("membrane accuracy, %")
axes[0].legend()
figure.savefig("figures/scm_fig4_epochs.png", dpi=75)

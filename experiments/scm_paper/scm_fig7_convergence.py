"""Fig. 7 of Tang et al.: the solver's iterations, for backbones trained by Gradient Rewiring."""

import matplotlib.pyplot as plt
from subset import LOSSES, each_seed, plot_spread

from scm import SCMClassifier

figure, axes = plt.subplots(1, 4, figsize=(14, 3.6), layout="constrained")
updates = range(1, 21)
for loss in LOSSES:
    runs = [(run, SCMClassifier(max_iter=len(updates)).fit(run.x, run.y).history_) for run in each_seed(loss)]
    for ax, name in zip(axes, ("penalty", "objective", "regulariser"), strict=False):
        plot_spread(ax, updates, [getattr(history, name) for _, history in runs], label=f"{loss.upper()} + SCM")
        ax.set(title=name, xlabel="update", yscale="log", xticks=[1, 5, 10, 15, 20])
    plot_spread(axes[3], updates, [list(map(run.mp_accuracy, h.coef, h.intercept)) for run, h in runs])
axes[3].set(title="membrane accuracy, %", xlabel="update", xticks=[1, 5, 10, 15, 20])
axes[0].legend()
figure.savefig("figures/scm_fig7_convergence.png", dpi=75)

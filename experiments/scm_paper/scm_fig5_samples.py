"""Fig. 5 of Tang et al.: SCM on parts of the training set, for backbones trained by Gradient Rewiring."""

import matplotlib.pyplot as plt
from subset import LOSSES, each_seed, plot_spread

figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), sharey=True, layout="constrained")
for ax, loss in zip(axes, LOSSES, strict=True):
    runs = list(each_seed(loss))
    sizes = [len(runs[0].y) * ninths // 9 for ninths in (1, 2, 4, 6, 9)]
    plot_spread(ax, sizes, [[run.mp_accuracy(*run.trained.head)] * len(sizes) for run in runs], label="baseline")
    plot_spread(ax, sizes, [[run.mp_accuracy(*run.scm(size)) for size in sizes] for run in runs], label="SCM")
    ax.set(title=loss.upper(), xlabel="samples that SCM sees")
axes[0].set_ylabel("membrane accuracy, %")
axes[0].legend()
figure.savefig("figures/scm_fig5_samples.png", dpi=75)

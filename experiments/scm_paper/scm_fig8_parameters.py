"""Fig. 8 of Tang et al.: accuracy against γ and ρ, for backbones trained by Gradient Rewiring."""

import matplotlib.pyplot as plt
from subset import LOSSES, each_seed, plot_spread

from scm import GAMMAS

figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), sharey=True, layout="constrained")
sweeps = {"gamma": GAMMAS, "rho": (0.2, 0.6, 1.0, 1.2, 1.6, 1.9, 2.0, 2.4, 3.0)}
for loss in LOSSES:
    runs = list(each_seed(loss))
    for ax, (name, values) in zip(axes, sweeps.items(), strict=True):
        by_seed = [[run.mp_accuracy(*run.scm(**{name: value})) for value in values] for run in runs]
        plot_spread(ax, values, by_seed, label=f"{loss.upper()} + SCM")
axes[0].set(xscale="log", xlabel="γ, with ρ = 1", ylabel="membrane accuracy, %")
axes[1].set(xlabel="ρ, with γ = 0.01")
axes[1].legend()
figure.savefig("figures/scm_fig8_parameters.png", dpi=75)

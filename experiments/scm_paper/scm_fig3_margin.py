"""Fig. 3 of Tang et al.: the readout and its margins, for simulated features of two classes over four steps."""

import matplotlib.pyplot as plt
import numpy as np

from scm import SCMClassifier

rng = np.random.default_rng(0)
y = np.repeat([-1, 1], 25)
features = y[:, None, None] * np.array([1.0, 0.7]) + rng.normal(0, 0.55, (50, 4, 2))
readout = SCMClassifier(max_iter=200).fit(features, y)
w, b = readout.coef_[1], readout.intercept_[1]

figure, axes = plt.subplots(1, 4, figsize=(13, 3.8), sharex=True, sharey=True, layout="constrained")
edges = np.array([-3, 3])
for step, ax in enumerate(axes):
    points = features[:, step]
    ax.scatter(*points.T, c=np.where(y > 0, "tab:red", "tab:green"), s=14)
    short = points[y * (points @ w + b) < 1 - 1e-3]
    ax.scatter(*short.T, s=110, facecolors="none", edgecolors="black", linestyles="--", label="short of the margin")
    for level, colour, label in ((0, "tab:blue", "w·o + b = 0"), (1, "grey", "w·o + b = ±1"), (-1, "grey", None)):
        ax.plot(edges, (level - b - w[0] * edges) / w[1], color=colour, label=label)
    ax.set(xlim=edges, ylim=edges, title=f"step {step + 1}", xlabel="feature 1")
axes[0].set_ylabel("feature 2")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
figure.suptitle("One SCM readout for all steps, on simulated features")
figure.savefig("figures/scm_fig3_margin.png", dpi=75)

"""Fig. 6 of Tang et al.: confusion by membrane potential, of the MSE baseline and of SCM on 1,000 samples."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from subset import each_seed

from scm.plots import plot_confusion

run = next(each_seed("mse"))
figure, axes = plt.subplots(1, 2, figsize=(11, 5.6), layout="constrained")
for ax, (name, weights) in zip(axes, {"MSE baseline": run.trained.head, "SCM": run.scm(1000)}.items(), strict=True):
    chosen = run.potential(*weights).argmax(axis=1)
    precision, recall, *_ = precision_recall_fscore_support(run.test_y, chosen, average="macro")
    plot_confusion(ax, confusion_matrix(run.test_y, chosen), run.trained.classes)
    ax.set_title(f"{name}: {np.mean(chosen == run.test_y):.2%}\nmean precision {precision:.2%}, recall {recall:.2%}")
figure.savefig("figures/scm_fig6_confusion.png", dpi=75)

"""Rate error against time for each coding, topology and γ, and a classifier's accuracy against time."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from ifmp_brian import MarginSVC, accuracy_convergence, rate_convergence
from ifmp_brian.plots import plot_accuracy, plot_convergence

RATES = ["poisson", "regular"]
rates = np.random.default_rng(0).uniform(0.35, 0.9, (256, 8))
X_train, X_test, y_train, y_test = train_test_split(*load_wine(return_X_y=True), test_size=0.5, random_state=0)
model = MarginSVC(random_state=0).fit(X_train, y_train)

figure, ((topologies, gammas, accuracy), (by_steps, by_events, spare)) = plt.subplots(
    2, 3, figsize=(15, 9), layout="constrained"
)
spare.remove()
codings = rate_convergence(rates, [300, 3_000, 30_000])
plot_convergence(by_steps, codings).set_title("The three codings, by steps")
plot_convergence(by_events, codings, "synaptic_events").set_title("The same runs, by synaptic events")
plot_convergence(topologies, rate_convergence(rates, codings=RATES, topologies=["parallel", "tree", "chain"]))
plot_convergence(gammas, rate_convergence(rates, codings=RATES, gammas=[0.1, 0.03, 0.3]))
plot_accuracy(accuracy, accuracy_convergence(model, X_test, y_test, steps=[10, 30, 100, 300, 1_000, 3_000, 10_000]))
topologies.set(title="Eight inputs, by topology", ylim=(1e-6, 0.2))
gammas.set(title="Eight inputs, by γ", ylim=(1e-6, 0.2))
accuracy.set_title("MarginSVC on held-out wines")
figure.savefig("figures/convergence.png", dpi=80)

"""Accuracy from Brian2 spikes against scikit-learn's SVCs, by repeated cross-validation.

python benchmarks/accuracy.py [margin | gini] [--topology NAME] [--repeats N] [--seed N] [--data NAME ...]
"""

import argparse
import time

import numpy as np
from sklearn import datasets
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ifmp_brian import GiniSVC, MarginSVC

DATA = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "cancer": datasets.load_breast_cancer(return_X_y=True),
    "digits": datasets.load_digits(return_X_y=True),
    "circles": datasets.make_circles(500, noise=0.1, factor=0.5, random_state=0),
    "moons": datasets.make_moons(500, noise=0.2, random_state=0),
}
# Setosa against versicolor, by two features.
SEPARABLE = {
    "sepals": (DATA["iris"][0][:100, :2], DATA["iris"][1][:100]),
    "petals": (DATA["iris"][0][:100, 2:], DATA["iris"][1][:100]),
}


def one_fold(
    model: MarginSVC | GiniSVC, X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    row = {}
    for name, svc in (("poly %", SVC(kernel="poly", degree=2, coef0=1)), ("rbf %", SVC())):
        row[name] = 100 * make_pipeline(StandardScaler(), svc).fit(X[train], y[train]).score(X[test], y[test])
    start = time.perf_counter()
    model.fit(X[train], y[train])
    fitting = time.perf_counter() - start
    model.simulate(X[:1], steps=1)  # compiles
    start = time.perf_counter()
    result = model.simulate(X[test], seed=int(test.sum()))
    simulating = time.perf_counter() - start
    if isinstance(model, GiniSVC):
        row["kernel %"] = 100 * np.mean(model.predict_kernel(X[test]) == y[test])
    return row | {
        "twin %": 100 * np.mean(result.expected == y[test]),
        "spikes %": 100 * np.mean(result.predictions == y[test]),
        "agree %": 100 * result.agreement,
        "vectors": len(model.support_ if isinstance(model, GiniSVC) else model.templates_),
        "steps": result.steps.mean(),
        "fit s": fitting,
        "Brian2 s": simulating,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("route", nargs="?", choices=["margin", "gini"], default="margin")
    parser.add_argument("--topology", default="parallel")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", nargs="+", choices=DATA | SEPARABLE, default=list(DATA))
    parser.add_argument("--seed", type=int, default=0, help="MarginSVC's random_state")
    options = parser.parse_args()
    model = MarginSVC(random_state=options.seed) if options.route == "margin" else GiniSVC()
    model.set_params(topology=options.topology)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=options.repeats, random_state=0)
    for n, name in enumerate(options.data):
        X, y = (DATA | SEPARABLE)[name]
        rows = [one_fold(model, X, y, *fold) for fold in folds.split(X, y)]
        if n == 0:
            print(" " * 8, *(f"{column:>9}" for column in rows[0]))
        print(f"{name:8}", *(f"{np.mean([row[column] for row in rows]):9.2f}" for column in rows[0]), flush=True)


if __name__ == "__main__":
    main()

"""What a default `MarginSVC` decision costs in each coding, by five-fold cross-validation.

python benchmarks/decision_cost.py [--data NAME ...] [--templates N] [--seed N]
"""

import argparse

import numpy as np
from accuracy import DATA
from sklearn.model_selection import StratifiedKFold

from ifmp_brian import MarginSVC

# Synaptic events of version 0.2.0's default decision, which ran Poisson input for a fixed time.
FIXED = {"iris": 87e6, "cancer": 156e6, "digits": 179e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(FIXED))
    parser.add_argument("--templates", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Data | Templates | Coding | Steps | Synaptic events | Fewer than 0.2.0 | Agreement, % | Accuracy, % |")
    print("| --- " * 8 + "|")
    for name in options.data:
        X, y = DATA[name]
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        models = [MarginSVC(options.templates, random_state=options.seed).fit(X[train], y[train]) for train, _ in folds]
        templates = np.mean([len(model.templates_) for model in models])
        for coding in ("poisson", "regular", "time"):
            rows = []
            for model, (_, test) in zip(models, folds, strict=True):
                run = model.simulate(X[test], coding=coding, seed=options.seed)
                rows.append(
                    [run.steps, run.synaptic_events, run.predictions == run.expected, run.predictions == y[test]]
                )
            steps, events, agreement, accuracy = np.hstack(rows).mean(axis=1)
            fewer = f"{FIXED[name] / events:,.0f}×" if name in FIXED else ""
            figures = f"{steps:,.0f} | {events:,.0f} | {fewer} | {100 * agreement:.2f} | {100 * accuracy:.2f}"
            print(f"| {name} | {templates:.0f} | {coding} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

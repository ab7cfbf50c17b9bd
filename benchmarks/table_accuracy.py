"""A default `MarginSVC`, from time-coded spikes, against `SVC(C=10)` on standardised features.

python benchmarks/table_accuracy.py FOLDER [--seeds N]

Each .npz file in the folder holds `x` and `y`, shuffled. The last quarter of its rows is the test set.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ifmp_brian import MarginSVC


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options, means = parser.parse_args(), []
    print("| Table | Rows | SVC, % | Spikes, % | Agreement, % | SVC's vectors | Templates | Synaptic events |")
    print("| --- " * 8 + "|")
    for path in sorted(options.folder.glob("*.npz")):
        data = np.load(path)
        (X, X_test), (y, y_test) = (np.split(data[name], [len(data["y"]) * 3 // 4]) for name in "xy")
        svc, rows = make_pipeline(StandardScaler(), SVC(C=10)).fit(X, y), []
        for seed in range(options.seeds):
            model = MarginSVC(random_state=seed).fit(X, y)
            run = model.simulate(X_test, coding="time")
            scores = 100 * np.mean(run.predictions == y_test), 100 * run.agreement
            rows.append([*scores, len(model.templates_), run.synaptic_events.mean()])
        accuracy, agreement, templates, events = np.mean(rows, axis=0)
        means.append([peer := 100 * svc.score(X_test, y_test), accuracy])
        print(
            f"| {path.stem} | {len(data['y']):,} | {peer:.2f} | {accuracy:.2f} | {agreement:.2f} "
            f"| {len(svc[-1].support_):,} | {templates:,.0f} | {events:,.0f} |",
            flush=True,
        )
    print("| mean | | {:.2f} | {:.2f} | | | | |".format(*np.mean(means, axis=0)))


if __name__ == "__main__":
    main()

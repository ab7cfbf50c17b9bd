"""Train on a folder of event data, and score the test split in Brian2, beside ridge regression on the counts."""

import argparse
import time
from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scm import Split, evaluate, load_split, mean_and_sd, preset, train


def ridge_accuracy(training: Split, test: Split) -> float:
    """On each input's count over all steps. The penalty, and whether to standardise, are chosen on training folds."""
    seen, tested = (np.array([sample.sum(axis=0).ravel() for sample in s.frames], float) for s in (training, test))
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    grid = {"standardscaler__with_std": [False, True], "ridgeclassifier__alpha": np.logspace(0, 5, 6)}
    search = GridSearchCV(make_pipeline(StandardScaler(), RidgeClassifier()), grid, cv=folds)
    return search.fit(seen, training.labels).score(tested, test.labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="as for scm train")
    parser.add_argument("--preset", nargs="*", default=["default", "nmnist"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--no-ridge", action="store_true")
    options = parser.parse_args()
    training = load_split(options.data, "train")
    test = load_split(options.data, "test", framing=training.framing)
    for name in options.preset:
        shares = []
        for seed in range(options.seeds):
            start = time.perf_counter()
            network, _ = train(training, recipe=replace(preset(name), seed=seed))
            seconds, result, facts = time.perf_counter() - start, evaluate(network, test), network.provenance
            shares.append(result.spike_accuracy)
            print(
                f"{name}, seed {seed}: {facts['backbone']}, {facts['epochs']} epochs in {seconds:.0f} s, "
                f"kept {facts['readout']} of {facts['readouts']}; spikes {result.spike_accuracy:.2%}, "
                f"{result.ties} ties, {result.silent} silent, membranes {result.mp_accuracy:.2%}; "
                f"{result.mismatched_spikes} of {sum(result.spikes_by_layer):,} spikes mismatched",
                flush=True,
            )
        print(f"{name}: {mean_and_sd(shares)} % from spikes")
    if not options.no_ridge:
        print(f"ridge on counts: {ridge_accuracy(training, test):.2%}")

"""A default `MarginNetwork` on images: its training time, and its accuracy and speed from Brian2 spikes.

python benchmarks/image_accuracy.py IMAGES.npz [--seed N] [--epochs N] [--validate] [--save MODEL]

The file holds x_train, y_train, x_test and y_test. With --validate, the last sixth of the training images is scored.
"""

import argparse
import time

import numpy as np

from ifmp_brian import MarginNetwork, save_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--save")
    options = parser.parse_args()
    data = np.load(options.images)
    X, y, X_test, y_test = (data[name] for name in ("x_train", "y_train", "x_test", "y_test"))
    if options.validate:
        (X, X_test), (y, y_test) = (np.split(array, [len(y) * 5 // 6]) for array in (X, y))
    start = time.perf_counter()
    model = MarginNetwork(epochs=options.epochs, random_state=options.seed).fit(X, y)
    print(f"Layers {model.layers_.tolist()}, {model.n_iter_} epochs in {time.perf_counter() - start:.0f} s", flush=True)
    if options.save:
        save_model(model, options.save)
    start = time.perf_counter()
    result = model.simulate(X_test)
    each, run = (time.perf_counter() - start) / len(X_test), result.simulation
    print(f"Of {len(X_test):,} images: spikes {np.mean(result.predictions == y_test):.2%}, with {result.ties} ties")
    print(f"Twin {np.mean(result.expected == y_test):.2%}, agreement {result.agreement:.2%}")
    print(f"An image: {1000 * each:.1f} ms in all, {run.steps:,} steps at resolution {run.resolution}")
    print(f"  {run.spikes.mean():,.0f} spikes, {run.synaptic_events.mean():,.0f} synaptic events")
    start = time.perf_counter()
    for image in X_test[:20]:
        model.simulate(image[None])
    print(f"One image a call: {50 * (time.perf_counter() - start):.1f} ms")


if __name__ == "__main__":
    main()

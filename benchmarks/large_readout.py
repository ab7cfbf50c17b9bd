"""Time and peak memory of `SCMClassifier.fit` on simulated spikes in a file: T 20, d 512, 10 classes.

python benchmarks/large_readout.py [N ...] [--dtype float32]      it needs N × 10 kB of temporary disk for bool

Each fit has a new process, and the memory is all that the process held, with its libraries and mapped pages.
The file has just been written, so the system may serve it from its cache.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

STEPS, FEATURES, CLASSES, BATCH = 20, 512, 10, 2_000


def write(path: Path, y: np.ndarray, dtype: str) -> None:
    rng = np.random.default_rng(0)
    odds = np.clip(256 * rng.normal(0.15, 0.03, (CLASSES, 1, FEATURES)), 0, 255).astype(np.uint8)
    with path.open("wb") as file:
        for labels in np.split(y, range(BATCH, len(y), BATCH)):
            noise = rng.integers(256, size=(len(labels), STEPS, FEATURES), dtype=np.uint8)
            (noise < odds[labels]).astype(dtype).tofile(file)


def fit(path: Path, y: np.ndarray, dtype: str) -> tuple[float, float, float]:
    from scm import SCMClassifier

    features = np.memmap(path, dtype, "r", shape=(len(y), STEPS, FEATURES))
    SCMClassifier().fit(features[:100], y[:100])  # compiling is in the memory, but not in the time
    start = time.perf_counter()
    readout = SCMClassifier().fit(features, y)
    seconds = time.perf_counter() - start
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return seconds, int(kilobytes) * 1024 / 1e6, readout.history_.accuracy[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", metavar="N", type=int, nargs="*", default=[25_000, 50_000, 100_000, 200_000])
    parser.add_argument("--dtype", choices=["bool", "uint8", "float32"], default="bool")
    options = parser.parse_args()
    y = np.random.default_rng(1).integers(CLASSES, size=max(options.sizes))
    print("| N | Features, MB | Fit, s | Per sample, µs | Peak memory, MB | Training accuracy |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "features"), y, options.dtype)
        for n in options.sizes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, peak, accuracy = process.submit(fit, path, y[:n], options.dtype).result()
            stored = path.stat().st_size * n / len(y) / 1e6
            print(f"| {n:,} | {stored:,.0f} | {seconds:.2f} | {seconds / n * 1e6:.1f} | {peak:.0f} | {accuracy:.1%} |")


if __name__ == "__main__":
    main()

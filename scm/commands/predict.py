"""`scm predict`"""

import argparse
import json
from pathlib import Path
from typing import Any

from scm.commands.data_options import add_layout_options, layout_of
from scm.commands.model_options import add_backend, add_model, model_of


def add_recordings(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("recordings", metavar="RECORDING", type=Path, nargs="+", help="a file, or a folder of them")
    add_layout_options(parser)


def add_command(commands: Any) -> None:
    parser = commands.add_parser("predict", help="print each recording's class and path, from Brian2 spikes")
    add_recordings(parser)
    add_backend(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, with each class's spike count")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from scm.brian.simulation import respond_brian2
    from scm.data import load_recordings
    from scm.scores import decide

    network, framing = model_of(options)
    split = load_recordings(options.recordings, framing, layout_of(options))
    counts, potential = respond_brian2(network, split.frames, options.backend, split.lengths)
    results = [
        {"recording": path, "label": network.classes[n], "spike_counts": dict(zip(network.classes, row, strict=True))}
        for path, n, row in zip(split.labels.tolist(), decide(counts, potential), counts.tolist(), strict=True)
    ]
    print(json.dumps(results) if options.json else "\n".join(f"{r['label']}\t{r['recording']}" for r in results))

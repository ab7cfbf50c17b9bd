"""`scm evaluate`"""

import argparse
import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ifmp_brian.host.figure_file import check_figure_file, save_figure
from scm.commands.data_options import add_layout_options, layout_of
from scm.commands.model_options import add_backend, add_model, model_of, with_cut
from scm.commands.printing import log_notes, print_evaluation
from scm.commands.train import add_data, imported_module


def add_command(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="score a network on the test split")
    add_model(parser)
    add_data(parser)
    parser.add_argument("--simulator", choices=["brian2", "norse"], default="brian2")
    add_backend(parser)
    parser.add_argument(
        "--source",
        metavar="MODULE:NAME",
        help="import this, call it for the trained module, and compare spikes with it",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw confusion, accuracy by step and rasters")
    parser.add_argument("--force", action="store_true", help="replace an earlier figure in FILE")
    add_layout_options(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from scm.data import load_split
    from scm.data.split import holds_shards

    if options.simulator == "norse" and options.backend != "cpp":
        raise ValueError("--backend is Brian2's, and cannot act with --simulator norse")
    check_figure_file(options.plot, options.force, [options.model])
    network, framing = model_of(options)
    if not holds_shards(options.data, "test"):
        framing = with_cut(options, network, framing)
    split = load_split(
        options.data, "test", size=framing.size, limit=options.limit, framing=framing, layout=layout_of(options)
    )
    log_notes(split)
    from scm.evaluation.scoring import SilenceWarning, evaluate

    source = imported_module("--source", options.source) if options.source else None
    with warnings.catch_warnings(action="ignore", category=SilenceWarning):  # the report says it
        evaluation = evaluate(network, split, options.simulator, options.backend, source=source)
    if options.json:
        fields = {
            "data": split.source,
            **asdict(evaluation),
            "mismatched_spikes": evaluation.mismatched_spikes,
            "silence": evaluation.silence,
            "dt": network.provenance.get("dt"),
            "framing": split.framing and asdict(split.framing),
            "details": split.details,
            "notes": split.notes,
        }
        print(json.dumps({name: value for name, value in fields.items() if value is not None}))
    else:
        print_evaluation(evaluation)
    if options.plot:
        from scm.figures import evaluation_figure

        figure = evaluation_figure(network, split, evaluation, options.backend, source=source)
        save_figure(figure, options.plot, dpi=100)

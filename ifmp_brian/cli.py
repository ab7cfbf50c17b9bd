"""The `ifmp` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ifmp_brian
from ifmp_brian.commands.shared import add_demo, add_output, report_ties, run_command
from ifmp_brian.host.destinations import check_destination


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ifmp", description="Spiking margin-propagation classifiers in Brian2.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add_demo(commands, "classify Iris flowers from spikes, and draw a raster and a convergence plot", _demo)

    fit = commands.add_parser("fit", help="train a classifier or a regressor on a table")
    fit.add_argument("table", metavar="TABLE", type=Path, help="CSV, tab-separated or .xlsx, with a header")
    fit.add_argument("--label", required=True, metavar="COLUMN", help="the column to predict")
    fit.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="a column that is no feature")
    add_output(fit, "MODEL", "the file for the model")
    fit.add_argument("--topology", choices=["parallel", "cascade", "tree", "chain"], default="parallel")
    fit.add_argument("--templates", type=int, help="default: by how hard the problem is")
    kind = fit.add_mutually_exclusive_group()
    kind.add_argument("--balanced", action="store_true", help="weigh each class equally, however rare")
    kind.add_argument("--regression", action="store_true", help="the label is a number, and not a class")
    fit.add_argument("--seed", type=int, default=0)
    fit.set_defaults(run=_fit)

    predict = commands.add_parser("predict", help="print a label for each row, from Brian2 spikes")
    predict.add_argument("model", metavar="MODEL", type=Path)
    predict.add_argument("table", metavar="TABLE", type=Path)
    predict.add_argument("--backend", choices=["cpp", "runtime", "cuda"], default="cpp")
    predict.add_argument("--costs", action="store_true", help="add each row's steps and synaptic events")
    predict.set_defaults(run=_predict)

    export = commands.add_parser("export", help="write a standalone project that classifies without Python")
    export.add_argument("model", metavar="MODEL", type=Path)
    export.add_argument("--backend", choices=["cpp", "cuda"], default="cpp")
    add_output(export, "DIR", "the folder for the project")
    export.set_defaults(run=_export)

    for command in (fit, predict):
        command.add_argument("--sheet", metavar="NAME", help="the worksheet, if several of a workbook's hold a table")
    for command in (predict, export):
        command.add_argument("--steps", type=int, help="for each sample (default: until it is decided)")
        command.add_argument(
            "--coding", choices=["poisson", "regular", "time"], help="default: poisson; time for a MarginNetwork"
        )
        command.add_argument("--seed", type=int, default=0)
        command.add_argument("--clip", action="store_true", help="take values far out of range as the range's end")
    return run_command(parser, arguments)


def _demo(options: argparse.Namespace) -> None:
    from ifmp_brian.commands.demo import run_demo

    print("Training on Iris, then simulating in Brian2.", file=sys.stderr)
    result, species, raster, convergence = run_demo(options.out, options.backend)
    print(f"Iris, {len(species)} held-out flowers:")
    print(f"  accuracy from Brian2 spikes   {(result.predictions == species).mean():.2%}")
    print(f"  accuracy of the exact twin    {(result.expected == species).mean():.2%}")
    print(f"  steps for a decision          {result.steps.mean():,.0f} on average")
    print(f"  its synaptic events           {result.synaptic_events.mean():,.0f}")
    print(f"Raster plot: {raster}\nConvergence plot: {convergence}")


def _fit(options: argparse.Namespace) -> None:
    import numpy as np

    from ifmp_brian.files.model_file import is_model_file
    from ifmp_brian.tables.table import read_training_table

    def check_output() -> None:
        check_destination(options.out, options.force, is_model_file, "a model", inputs=[options.table])

    check_output()
    X, y, names = read_training_table(options.table, options.label, options.ignore, options.sheet, options.regression)
    kind = ifmp_brian.MarginSVR if options.regression else ifmp_brian.MarginSVC
    weighting: dict[str, Any] = {"class_weight": "balanced"} if options.balanced else {}
    model = kind(options.templates, topology=options.topology, random_state=options.seed, **weighting).fit(X, y)
    score = model.score(X, y)
    model.feature_names_in_ = np.array(names, dtype=object)
    check_output()  # another run may have finished meanwhile
    ifmp_brian.save_model(model, options.out)
    print(f"Fitted {len(X):,} samples with {len(model.templates_):,} templates.\nFeatures: {', '.join(names)}")
    if options.regression:
        print(f"The twin's R² on these same samples: {score:.3f}")
    else:
        print(f"Classes: {', '.join(model.classes_)}\nThe twin's accuracy on these same samples: {score:.2%}")
    print(f"Saved to {options.out}")


def _predict(options: argparse.Namespace) -> None:
    from ifmp_brian.tables.table import read_samples

    model = ifmp_brian.load_model(options.model)
    if isinstance(model, ifmp_brian.Circuit):
        raise ValueError(f"{options.model} is a circuit, and has no classes: export it, or simulate it in Python")
    names = list(getattr(model, "feature_names_in_", [])) or None
    X = read_samples(options.table, names, model.n_features_in_, options.sheet)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # the reader matched them
        warnings.simplefilter("ignore" if options.clip else "error", ifmp_brian.FarOutOfRange)
        try:
            result = model.simulate(X, options.steps, options.coding, options.backend, options.seed)
        except ifmp_brian.FarOutOfRange as error:
            raise ValueError(f"{options.table}: {error}, or pass --clip to take them as the range's end") from None
    classified, run = isinstance(result, ifmp_brian.Classification), result.simulation
    columns = [result.predictions if classified else [f"{value:.10g}" for value in result.predictions]]
    for row in zip(*columns, *[run.durations, run.synaptic_events] * options.costs, strict=True):
        print(*row, sep="\t")
    if classified:
        report_ties(result.ties, len(X), "; more --steps would part them")


def _export(options: argparse.Namespace) -> None:
    model = ifmp_brian.load_model(options.model)
    settings = {name: getattr(options, name) for name in ("backend", "steps", "coding", "seed", "clip", "force")}
    ifmp_brian.export_project(model, options.out, **settings)
    print(f"Wrote {options.out}. Its README.md says how to build and run it.")

"""The paper's Tables 2 and 3, in Markdown."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ifmp_brian.host.destinations import check_destination, opening
from ifmp_brian.host.storage import replacing
from scm.protocol.readouts import READOUTS
from scm.protocol.runs import Results

_TABLES = {
    "scm_table2.md": ("Table 2: six losses", ("surrogate",)),
    "scm_table3.md": ("Table 3: Gradient Rewiring and Differentiable Spike", ("rewiring", "dspike")),
}


def mean_and_sd(shares: Sequence[float]) -> str:
    """In percent, with the sample standard deviation if there are several."""
    return f"{100 * np.mean(shares):.2f}" + (f" ± {100 * np.std(shares, ddof=1):.2f}" if len(shares) > 1 else "")


def _is_table(path: Path) -> bool:
    return opening(path).startswith(f"# {_TABLES[path.name][0]}".encode())


def write_tables(results: Results, folder: str | Path, caption: str = "") -> str:
    """Write both tables into `folder`, and return their text."""
    texts = []
    for name, (title, methods) in _TABLES.items():
        rows = {key: runs for key, runs in results.items() if key[0] in methods}
        runs = next(iter(rows.values()))
        size = f"In percent: mean ± sd over {len(runs)} seeds, on {runs[0]['SCM'].samples:,} test samples."
        lines = [f"# {title}", "", f"{caption} {size}".strip()]
        for heading, metric in (
            ("Spike accuracy (ties are wrong)", "spike_accuracy"),
            ("Membrane accuracy", "mp_accuracy"),
        ):
            # A threshold shifts all classes' potentials alike.
            shown = [readout for readout in READOUTS if metric == "spike_accuracy" or "threshold" not in readout]
            lines += [
                "",
                f"## {heading}",
                "",
                "| Method | Loss | " + " | ".join(shown) + " |",
                "| --- " * (len(shown) + 2) + "|",
            ]
            for (method, loss), runs in rows.items():
                cells = (mean_and_sd([getattr(run[readout], metric) for run in runs]) for readout in shown)
                lines.append(f"| {method} | {loss} | " + " | ".join(cells) + " |")
        texts.append("\n".join(lines) + "\n")
        check_destination(Path(folder, name), True, _is_table, "a table")
        with replacing(Path(folder, name)) as draft:
            draft.write_text(texts[-1], encoding="utf-8")
    return "\n".join(texts)

"""`scm inspect`: what a recording holds."""

import argparse
import json
from pathlib import Path
from typing import Any

from ifmp_brian.host.figure_file import check_figure_file
from scm.commands.data_options import add_layout_options, layout_of


def add_command(commands: Any) -> None:
    parser = commands.add_parser("inspect", help="describe or draw a recording")
    parser.add_argument(
        "recording", metavar="RECORDING", type=Path, help="AEDAT, DAT, RAW, .bin, HDF5, NumPy, text or CSV"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--plot", metavar="FILE", type=Path, help="draw the recording, as .png, .pdf or .svg")
    parser.add_argument("--force", action="store_true", help="replace an earlier figure in FILE")
    add_layout_options(parser)
    parser.set_defaults(run=_inspect)


def _inspect(options: argparse.Namespace) -> None:
    from scm.events import read_recording

    check_figure_file(options.plot, options.force, [options.recording])
    recording = read_recording(options.recording, layout_of(options))
    if options.plot:
        from scm.events.picture import save_picture

        save_picture(recording, options.recording.name, options.plot)
    events, on = len(recording.events), int(recording.events["p"].sum())
    if options.json:
        size = {"width": recording.width, "height": recording.height, "size_stated": recording.stated}
        counts = {"events": events, "on_events": on, "dropped_events": recording.dropped}
        print(json.dumps({**counts, **size, "duration_us": recording.duration_us}))
        return
    print(f"events    {events:,} ({on:,} ON, {events - on:,} OFF)")
    if recording.dropped:
        print(f"dropped   {recording.dropped:,} beyond the sensor, or stray in time")
    print(f"sensor    {recording.width}x{recording.height}{'' if recording.stated else ', as far as the events show'}")
    print(f"duration  {recording.duration_us / 1e6:,.6f} s")

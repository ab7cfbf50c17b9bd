import dataclasses
import shutil
import subprocess

import numpy as np

from scm import decide, export_project, from_norse, simulate_norse


def test_a_moved_project_builds_with_bare_make_and_predicts_as_the_library_does(random_network, tmp_path, rng):
    random = next(r for r in map(random_network, range(50)) if {"residual", "spiking", "recurrent"} <= r.kinds)
    classes = ("%s %n", '"); system("touch hacked', "{{ 7 * 7 }}", "é", "e")
    network = dataclasses.replace(from_norse(random.module, random.shape), classes=classes)
    export_project(network, tmp_path / "first")
    folder = shutil.move(tmp_path / "first", tmp_path / "ailleurs é")
    sources = b"".join(p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != "labels.txt")
    assert not any(text in sources for text in (b"/tmp", b"site-packages", b"hacked"))
    subprocess.run(["make", "-j2"], cwd=folder, check=True, capture_output=True)

    def run(name):
        return subprocess.run([folder / "main", "--counts", name], cwd=tmp_path, capture_output=True, encoding="utf-8")

    frames = rng.poisson(rng.uniform(0, 1, (30, 1, 1, 1, 1)), (30, *random.frames.shape[1:]))
    activity = simulate_norse(network, frames)
    chosen = decide(activity.spike_counts, activity.potential)
    wanted = ["\t".join([classes[n], *map(str, row)]) for n, row in zip(chosen, activity.spike_counts, strict=True)]
    assert len(set(wanted)) > 3
    np.savetxt(tmp_path / "frames.txt", frames.reshape(30, -1), delimiter=",", newline="\r\n")
    assert run("frames.txt").stdout.splitlines() == wanted
    for kind in (np.uint8, np.float32, np.int64):
        np.save(tmp_path / "frames.npy", frames.astype(kind))
        assert run("frames.npy").stdout.splitlines() == wanted

    (tmp_path / "cut.npy").write_bytes((tmp_path / "frames.npy").read_bytes()[:-9])
    np.save(tmp_path / "last.npy", np.ascontiguousarray(np.moveaxis(frames, 2, -1)))
    np.save(tmp_path / "nan.npy", frames * np.nan)
    (tmp_path / "short.txt").write_text("1 2 3\n")
    for name, message in {"cut.npy": "cut short", "last.npy": "shape", "nan.npy": "NaN", "short.txt": "line 1"}.items():
        assert (run(name).returncode, message in run(name).stderr) == (1, True)

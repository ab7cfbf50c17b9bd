import struct

import numpy as np
import pytest

from scm import Split


@pytest.fixture(scope="session", autouse=True)
def private_data_folders(tmp_path_factory):
    """The tests leave the user's frame cache and data sets alone, and download nothing."""

    def refuse(*_, **__):
        raise OSError("the tests are offline")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCM_CACHE", str(tmp_path_factory.mktemp("frames")))
        patch.setenv("SCM_DATA", str(tmp_path_factory.mktemp("datasets")))
        patch.setattr("urllib.request.urlopen", refuse)
        yield


@pytest.fixture
def frame_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def write_bin():
    """Writes (x, y, t, p) tuples in N-MNIST's format."""

    def write(path, events):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(bytes([x, y]) + (p << 23 | t).to_bytes(3, "big") for x, y, t, p in events))
        return path

    return write


@pytest.fixture(scope="session")
def write_aedat4():
    """Writes one list of (x, y, t, p) tuples for each camera, as uncompressed FlatBuffers."""

    def write(path, *cameras, width=128, height=128):
        node = (
            '<node name="{}"><attr key="typeIdentifier" type="string">EVTS</attr><node name="info">'
            f'<attr key="sizeX" type="int">{width}</attr><attr key="sizeY" type="int">{height}</attr></node></node>'
        )
        xml = f'<dv version="2.0"><node name="outInfo">{"".join(map(node.format, range(len(cameras))))}</node></dv>'
        body = b""
        for stream, events in enumerate(cameras):
            packet = struct.pack("<I4s2x3HiII", 16, b"EVTS", 6, 8, 4, 6, 4, len(events))
            packet += b"".join(struct.pack("<qhh?3x", t, x, y, p) for x, y, t, p in events)
            body += struct.pack("<iII", stream, len(packet) + 4, len(packet)) + packet
        size = 49 + len(xml)
        header = struct.pack("<I4s6x5HiiIqI", 24, b"IOHE", 10, 20, 4, 12, 8, 10, 0, 12, 18 + size + len(body), len(xml))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"#!AER-DAT4.0\r\n" + struct.pack("<I", size) + header + xml.encode() + b"\0" + body)
        return path

    return write


@pytest.fixture(scope="session")
def bars():
    """Makes a split of simulated frames of a bar at one of three heights, with labels that have gaps."""

    def make(samples, noise=0.1):
        rng, rows = np.random.default_rng(samples), np.arange(samples) % 3
        frames = rng.poisson(noise, (samples, 4, 2, 6, 7)).astype(np.uint8)
        frames[np.arange(samples), :, :, 2 * rows] += 2
        return Split(frames, np.array([2, 10, 25])[rows], "bars")

    return make


@pytest.fixture(scope="session")
def bar_folder(bars, tmp_path_factory):
    folder = tmp_path_factory.mktemp("des barres é")
    for name, samples in (("Train", 150), ("TEST", 31)):
        (folder / name).mkdir()
        np.savez(folder / name / "part.npz", frames=bars(samples).frames, labels=bars(samples).labels)
    return folder


@pytest.fixture(scope="session")
def sweeps():
    """Makes simulated (N, 30, 12) frames in which a spot runs up or down the channels, late. Counts tell nothing."""

    def make(samples):
        rng, labels = np.random.default_rng(samples), np.arange(samples) % 2
        frames = rng.poisson(0.02, (samples, 30, 12)).astype(np.uint8)
        for sample, label in zip(frames, labels, strict=True):
            sample[rng.integers(10, 16) + np.arange(12), np.arange(12)[:: 1 - 2 * label]] += 1
        return Split(frames, np.array(["up", "down"])[labels], "sweeps")

    return make

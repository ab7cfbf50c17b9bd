"""The cameras' binary formats. The writers here follow the makers' descriptions, one event at a time."""

import os
import struct
import tarfile
from contextlib import suppress

import numpy as np
import pytest
import tonic.io
from expelliarmus import Wizard
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from scm.data import EventLayout, read_events, read_recording
from scm.events import EVENT
from scm.events.pieces import read_pieces
from scm.events.shielded import shielded

EVENTS = st.lists(st.tuples(st.integers(0, 127), st.integers(0, 99), st.integers(0, 2**22), st.integers(0, 1)))
SOME = [(3, 1, 10, 1), (120, 99, 70_000, 0), (0, 7, 70_001, 1)]
RPG_CHIP = b"# AEChip: eu.seebetter.ini.chips.davis.DAVIS240C\r\n"


def by_time(events):
    return sorted(events, key=lambda event: event[2])


def aedat2(records, header=b""):
    return b"#!AER-DAT2.0\r\n" + header + b"".join(struct.pack(">II", address, t) for address, t in records)


def dvs128(events, header=b"# AEChip: ch.unizh.ini.jaer.chip.retina.DVS128\r\n#End Of ASCII Header\r\n"):
    return aedat2([((127 - y) << 8 | (127 - x) << 1 | 1 - p, t) for x, y, t, p in events], header)


def davis(events, header=RPG_CHIP, height=180, width=240):
    return aedat2([((height - 1 - y) << 22 | (width - 1 - x) << 12 | p << 11, t) for x, y, t, p in events], header)


def packet(kind, words, overflow=0, source=1, size=8, spare=0):
    count = 4 * len(words) // size
    header = struct.pack("<hhiiiiii", kind, source, size, 4, overflow, count + spare, count, count)
    return header + struct.pack(f"<{len(words)}I", *words) + b"\xff" * size * spare


def polarity(events, valid=1, **options):
    return packet(1, [word for x, y, t, p in events for word in (x << 17 | y << 2 | p << 1 | valid, t)], **options)


def aedat3(*packets, sources=b"#Source 1: DVS128\r\n"):
    return b"#!AER-DAT3.1\r\n#Format: RAW\r\n" + sources + b"#!END-HEADER\r\n" + b"".join(packets)


def dat(events, header=b"% Version 2\n% Height 100\n% Width 128\n"):
    return header + b"\x0c\x08" + b"".join(struct.pack("<II", t, p << 28 | y << 14 | x) for x, y, t, p in events)


def evt2(events, header=b"% evt 2.0\n"):
    words = [(8 << 28 | (t >> 6) % 2**28, p << 28 | t % 64 << 22 | x << 11 | y) for x, y, t, p in events]
    return header + np.array(words, "<u4").tobytes()


def evt3(events, header=b"% evt 3.0\n"):
    words = [(0x8000 | (t >> 12) % 4096, 0x6000 | t % 4096, y, 0x2000 | p << 11 | x) for x, y, t, p in events]
    return header + np.array(words, "<u2").tobytes()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("données d'été")


@pytest.fixture(scope="module")
def read(folder):
    def run(name, data, **layout):
        (folder / name).write_bytes(data)
        return read_recording(folder / name, EventLayout(**layout))

    return run


@pytest.fixture(
    scope="module",
    params=[
        "dvs128.aedat",
        "davis.aedat",
        "3.aedat",
        "a.aedat4",
        "a.dat",
        "2.raw",
        "3.raw",
        "é.BIN",
        "a.npy",
        "a.npz",
        "a.mat",
    ],
)
def write(request, folder, write_bin, write_aedat4):
    def arrays(events):
        return {name: np.array(events, EVENT)[name] for name in "xytp"}

    path = folder / request.param
    encoders = {"dvs128.aedat": dvs128, "davis.aedat": davis, "a.dat": dat, "2.raw": evt2, "3.raw": evt3}
    encoders["3.aedat"] = lambda events: aedat3(polarity(events))
    writers = {
        "a.aedat4": write_aedat4,
        "é.BIN": write_bin,
        "a.npy": lambda path, events: np.save(path, np.array(events, EVENT)),
        "a.npz": lambda path, events: np.savez(path, **arrays(events)),
        "a.mat": lambda path, events: savemat(path, arrays(events)),
    }

    def run(events):
        writers.get(path.name, lambda path, events: path.write_bytes(encoders[path.name](events)))(path, events)
        return path

    return run


@given(events=EVENTS)
def test_every_format_gives_back_its_events_in_order_of_time(write, events):
    recording = read_recording(write(events))
    assert recording.events.tolist() == by_time(events)
    assert recording.duration_us == (np.ptp([t for _, _, t, _ in events]) if events else 0)


def test_a_file_cut_anywhere_is_refused_by_name_or_gives_its_first_events(write):
    path = write(SOME)
    whole = path.read_bytes()
    assert read_events(path).tolist() == SOME
    for length in range(len(whole) - 1, -1, -1 - len(whole) // 150):
        path.write_bytes(whole[:length])
        try:
            events = read_events(path).tolist()
        except ValueError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
        else:
            assert events == SOME[: len(events)]
            assert length != len(whole) - 1, "half an event went unnoticed"


@given(data=st.data())
def test_a_damaged_file_raises_nothing_but_a_value_error(write, data):
    path = write(SOME)
    assert read_events(path).tolist() == SOME
    damaged = bytearray(path.read_bytes())
    for at, value in data.draw(st.lists(st.tuples(st.integers(0, len(damaged) - 1), st.integers(0, 255)), max_size=3)):
        damaged[at] = value
    path.write_bytes(damaged)
    with suppress(ValueError):
        recording = read_recording(path)
        assert (recording.events["x"] < recording.width).all() and set(recording.events["p"]) <= {0, 1}


def test_a_decoder_that_crashes_gives_an_error_and_no_output(capfd):
    with pytest.raises(ValueError, match="crashed"):
        shielded(lambda: os.write(2, b"panic") and os.abort())
    assert capfd.readouterr() == ("", "")


def test_jaer_addresses_are_turned_upright_and_sync_pulses_left_out(read):
    recording = read("a.aedat", aedat2([(0x0000, 1), (0x8000, 2), (0x7F03, 3)]))
    assert (recording.events.tolist(), recording.width) == ([(127, 127, 1, 1), (126, 0, 3, 0)], 128)


def test_davis_frames_imu_samples_and_pulses_are_not_events(read):
    records = [(0x8000_0123, 1), (0x0040_2800, 2), (0x8000_0C00, 3), (0x0000_0402, 4), (0x40D5_9000, 5)]
    for header in (b"# AEChip: eu.seebetter.ini.chips.davis.Davis346red\r\n", b""):
        recording = read("a.aedat", aedat2(records, header))
        assert recording.events.tolist() == [(343, 258, 2, 1), (0, 0, 5, 0)]
        assert (recording.width, recording.height) == (346, 260)


def test_without_a_chip_the_sensor_is_asked_for_unless_the_events_reach_its_edges(read):
    events = [(120, 85, 1, 1), (230, 175, 2, 0)]
    data = davis(events, b"", 260, 346)
    with pytest.raises(ValueError, match=r"pass .*`EventLayout.sensor"):
        read("a.aedat", data)
    assert read("a.aedat", data, sensor=(260, 346)).events.tolist() == events
    with pytest.raises(ValueError, match=r"different corners: pass `EventLayout.addresses"):
        read("a.aedat", data, sensor=(480, 640))


@pytest.mark.parametrize(
    ("chip", "address"),
    [
        ("DVXplorer", lambda x, y, p: y << 22 | x << 12 | p << 11),
        ("DVS640", lambda x, y, p: (479 - y) << 11 | (639 - x) << 1 | p),
    ],
)
def test_each_chip_has_its_own_layout_and_an_unknown_one_has_none(read, chip, address):
    records = [(address(x, y, p), t) for x, y, t, p in SOME]
    recording = read("a.aedat", aedat2(records, b"# AEChip: ch.unizh.ini.jaer.chip.retina.%s\r\n" % chip.encode()))
    assert (recording.events.tolist(), recording.width) == (SOME, 640)
    unknown = aedat2(records, b"# AEChip: org.example.Retina9\r\n")
    for layout in ({}, {"sensor": (480, 640)}):
        with pytest.raises(ValueError, match=r"'retina9', whose addresses are not known: pass `EventLayout.addresses"):
            read("a.aedat", unknown, **layout)
    assert read("a.aedat", unknown, addresses=chip.lower()).events.tolist() == SOME


def test_the_unused_low_bits_of_a_davis_address_are_ignored(read):
    records = [((179 - y) << 22 | (239 - x) << 12 | p << 11 | 0x2A5, t) for x, y, t, p in SOME]
    assert read("a.aedat", aedat2(records, RPG_CHIP)).events.tolist() == SOME
    assert read("a.aedat", aedat2(records), sensor=(180, 240)).events.tolist() == SOME


@pytest.mark.parametrize("header", [b"% geometry 640x480\n", b"% plugin_name hal_plugin_gen3_fx3\n"])
def test_an_event_beyond_a_prophesee_sensor_is_dropped_and_counted(read, header):
    events = [(600, 400, 1, 1), *SOME]
    recording = read("a.raw", evt3([*events, (2000, 5, 70_002, 1)], b"% evt 3.0\n" + header))
    assert (recording.events.tolist(), recording.dropped, recording.width) == (events, 1, 640)


@pytest.mark.parametrize(
    ("name", "data", "layout", "message"),
    [
        ("a.dat", dat(SOME), {"time_unit": "ms"}, "times in us, but `EventLayout.time_unit` says ms"),
        ("a.dat", dat(SOME), {"columns": "txyp"}, "no use for `EventLayout.columns`"),
        ("a.dat", dat(SOME), {"camera": 1}, "no use for `EventLayout.camera`"),
        ("a.dat", dat(SOME), {"sensor": (260, 346)}, "128x100 sensor, but `EventLayout.sensor`"),
        ("a.aedat", dvs128(SOME), {"sensor": (260, 346)}, "128x128 sensor, but `EventLayout.sensor`"),
        ("a.aedat", dvs128(SOME), {"camera": 1}, "drop `EventLayout.camera`"),
        ("a.aedat", aedat3(polarity(SOME)), {"camera": 2}, r"cameras \[1\]"),
        ("a.aedat", dvs128(SOME, RPG_CHIP), {}, "do not fit its chip"),
        ("a.aedat", dvs128(SOME, b"# Timestamps tick: 10 us\r\n"), {}, "ticks every 10 us"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_or_header_that_contradicts_the_file_is_refused(read, name, data, layout, message):
    with pytest.raises(ValueError, match=message):
        read(name, data, **layout)


def test_a_first_event_that_looks_like_a_header_line_is_read(read):
    event = (239 - 0xA0, 179 - 140, 10, 0)
    assert davis([event]).endswith(b"\r\n#\n\0\0\0\0\0\n")
    assert read("a.aedat", davis([event])).events.tolist() == [event]
    event = (1, 2, 0x0A025000, 1)
    assert read("a.raw", evt3([event])).events.tolist() == [(1, 2, 0x025000, 1)]
    assert read("a.raw", evt2([(1, 2, 0x0A2025 << 6, 1)])).events["t"].tolist() == [0x0A2025 << 6]


def test_aedat_1_is_read_under_its_old_suffix(read):
    assert read("a.dat", b"#!AER-DAT1.0\r\n" + struct.pack(">HI", 0x7F03, 3)).events.tolist() == [(126, 0, 3, 0)]


@pytest.mark.parametrize(
    ("name", "encode", "bits"),
    [("a.aedat", dvs128, 32), ("a.aedat", dvs128, 31), ("a.dat", dat, 32), ("a.raw", evt2, 34), ("a.raw", evt3, 24)],
)
def test_time_runs_on_when_the_counter_wraps(read, name, encode, bits):
    times = [2**bits + offset for offset in (-5000, 3, -2, 900_000, 2**bits // 2, 2**bits - 10**6, 2**bits + 7)]
    assert read(name, encode([(1, 1, t % 2**bits, 1) for t in times])).events["t"].tolist() == sorted(times)


@pytest.mark.parametrize(("start", "stray"), [(3 * 10**9, 0), (10**9, 2**32 - 1)])
@pytest.mark.parametrize(("name", "encode"), [("a.aedat", dvs128), ("a.dat", dat)])
def test_one_stray_time_is_not_taken_for_a_wrap(read, name, encode, start, stray):
    events = [(1, 1, start + 100 * n, 1) for n in range(200)]
    data = encode([*events[:90], (1, 1, stray, 1), *events[90:]])
    with pytest.raises(ValueError, match="1 stray time"):
        read(name, data)
    assert read(name, data, drop_strays=True).events.tolist() == events


def test_aedat_3_skips_other_packets_and_invalid_events_and_counts_overflows(read):
    frame, imu, pulse = packet(2, [1] * 25, size=100), packet(3, [1] * 18, size=36), packet(0, [2 << 1 | 1, 5])
    packets = [frame, polarity(SOME[:1], spare=2), imu, pulse, polarity(SOME, valid=0), polarity(SOME[1:2], overflow=3)]
    recording = read("a.aedat", aedat3(*packets, sources=b"#Source 1: File\r\n#-Source 1: DAVIS346B\r\n"))
    assert recording.events.tolist() == [SOME[0], (120, 99, 3 * 2**31 + 70_000, 0)]
    assert (recording.width, recording.height) == (346, 260)


def test_aedat_3_continues_after_a_timestamp_reset(read):
    reset = packet(0, [1 << 1 | 1, 2**31 - 1], overflow=2**31 - 1)
    events = read("a.aedat", aedat3(polarity(SOME[1:2]), reset, polarity(SOME[:1]))).events
    assert events["t"].tolist() == [70_000, 70_010]


def test_two_cameras_in_a_file_are_not_mixed(folder, write_aedat4):
    (folder / "two.aedat").write_bytes(aedat3(polarity(SOME[:1], source=0), polarity(SOME[1:], source=1)))
    for path in (folder / "two.aedat", write_aedat4(folder / "two.aedat4", SOME[:1], SOME[1:])):
        with pytest.raises(ValueError, match=r"cameras \[0, 1\].*EventLayout.camera"):
            read_events(path)
        assert read_events(path, EventLayout(camera=1)).tolist() == SOME[1:]


def test_evt3_vectors_triggers_and_repeated_time_words(read):
    words = [0x2009, 0x8001, 0x6005, 0x0803, 0x3800 | 100, 0x4801, 0x5F81, 0xA101, 0xE000, 0xF123, 0x8001, 0x2002]
    words += [0x6004, 0x2003, 0x8002, 0x2804]
    events = read("a.raw", b"% evt 3.0\n% end\n" + np.array(words, "<u2").tobytes()).events
    vectors = [(x, 3, 4101, 1) for x in (100, 111, 112, 119)]
    assert events.tolist() == [(3, 3, 4100, 0), *vectors, (2, 3, 4101, 0), (4, 3, 8192, 1)]


@pytest.mark.parametrize(
    ("encode", "header", "size"),
    [
        (evt3, b"% format EVT3;height=720;width=1280\n% end\n", (1280, 720)),
        (evt2, b"% format EVT2;width=640;height=480\n", (640, 480)),
        (evt2, b"% evt 2.0\n% geometry 320x320\n", (320, 320)),
        (evt2, b"% Date 2019-01-01\n", (121, 100)),
        (evt3, b"% Date 2019-01-01\n% plugin_name hal_plugin_gen41_evk3\n", (121, 100)),
    ],
)
def test_evt2_and_evt3_are_told_apart_and_sized(read, encode, header, size):
    recording = read("a.raw", encode(SOME, header))
    assert (recording.events.tolist(), (recording.width, recording.height)) == (SOME, size)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.raw", evt2(SOME, b"% evt 2.1\n"), "EVT 2.1.*convert"),
        ("a.raw", evt3(SOME, b"% evt 2.0\n"), "says EVT 2"),
        ("a.dat", b"% Version 2\n\x0e\x08" + bytes(8), "no camera events"),
        ("a.dat", dat([(128, 0, 0, 0)]), "event 0 at x=128, y=0 lies outside the 128x100 sensor"),
        ("a.dat", dat([], b"% Height 99999\n% Width 1\n"), "from 1 to 8,192, not 99999"),
        ("a.aedat", aedat2([(1, 1)], b"# AEChip: ch.unizh.ini.jaer.chip.cochlea.CochleaAMS1c\r\n"), "no camera"),
        ("a.aedat", davis(SOME, b"# AEChip: DVS128\r\n"), "do not fit its chip"),
        ("a.aedat", b"#!AER-DAT5.0\r\n", "AEDAT '5.0'"),
        ("a.mp4", b"", "no format that can be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(read, name, data, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(name, data)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.raw").open("wb") as file:
        file.truncate(2**32 + 1)
    with pytest.raises(ValueError, match="over the limit"):
        read_events(tmp_path / "a.raw")


@pytest.mark.parametrize(("encoding", "name"), [("dat", "a.dat"), ("evt2", "a.raw"), ("evt3", "a.raw")])
def test_files_written_by_expelliarmus_are_read(tmp_path, rng, encoding, name):
    events = np.zeros(3000, np.dtype([("t", "i8"), ("x", "i2"), ("y", "i2"), ("p", "u1")], align=True))
    events["t"] = np.sort(rng.integers(300_000, size=3000))
    events["x"], events["y"], events["p"] = rng.integers([640, 480, 2], size=(3000, 3)).T
    Wizard(encoding).save(tmp_path / name, events)
    assert read_events(tmp_path / name).tolist() == events[list("xytp")].tolist()


def test_bin_overflow_marks_are_read_as_tonic_reads_them(tmp_path, write_bin):
    path = write_bin(tmp_path / "a.bin", [(1, 2, 8000, 1), (0, 240, 0, 0), (3, 4, 5, 0)])
    assert read_events(path).tolist() == tonic.io.read_mnist_file(str(path), EVENT).tolist()
    assert read_events(path)["t"].tolist() == [8000, 8197]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("dvs128.aedat", (130_114, 128, 128, 6_181_499)),
        ("sample.aedat4", (111_954, 320, 240, 589_917)),
        ("sample_ncars.dat", (2009, 78, 42, 99_952)),
        ("evt3_sample.raw", (219_596, 1280, 720, 8801)),  # its time words run from 2861 × 4096 to 2863 × 4096 + 610
    ],
)
def test_real_files_have_their_published_counts(real_data, name, facts):
    recording = read_recording(real_data / "formats" / name)
    assert (len(recording.events), recording.width, recording.height, recording.duration_us) == facts


def test_real_files_match_other_decoders(real_data, tmp_path):
    for name, encoding, fields in (("sample_ncars.dat", "dat", "xytp"), ("evt3_sample.raw", "evt3", "xyp")):
        path = real_data / "formats" / name
        assert read_events(path)[list(fields)].tolist() == Wizard(encoding).read(path)[list(fields)].tolist()
    with tarfile.open(real_data / "nmnist-events.tar.xz") as archive:
        (path := tmp_path / "a.bin").write_bytes(archive.extractfile(next(m for m in archive if m.isfile())).read())
    assert read_events(path).tolist() == tonic.io.read_mnist_file(str(path), EVENT).tolist()


@pytest.mark.parametrize("piece", [8, 48])
def test_a_recording_read_in_pieces_is_the_one_read_whole(write, piece, rng, monkeypatch):
    x, y, p = rng.integers([128, 100, 2], size=(3000, 3)).T.tolist()
    events = list(zip(x, y, np.sort(rng.integers(2**22, size=3000)).tolist(), p, strict=True))
    monkeypatch.setattr("scm.events.pieces.PIECE_EVENTS", piece)
    assert np.concatenate([part.events for part in read_pieces(write(events))]).tolist() == events


@pytest.mark.parametrize(
    ("name", "encode", "bits"),
    [
        ("a.aedat", lambda events: dvs128([(x, y, t % 2**32, p) for x, y, t, p in events]), 32),
        ("a.dat", lambda events: dat([(x, y, t % 2**32, p) for x, y, t, p in events]), 32),
        ("a.raw", evt3, 24),
        (
            "a.aedat",
            lambda events: aedat3(*(polarity([(x, y, t % 2**31, p)], overflow=t >> 31) for x, y, t, p in events)),
            31,
        ),
    ],
)
def test_time_runs_on_from_piece_to_piece(name, encode, bits, tmp_path, monkeypatch):
    events = [(n % 128, n % 100, 2**bits - 50_000 + 400 * n, n % 2) for n in range(500)]
    (tmp_path / name).write_bytes(encode(events))
    monkeypatch.setattr("scm.events.pieces.PIECE_EVENTS", 24)
    pieces = [part.events for part in read_pieces(tmp_path / name)]
    assert len(pieces) > 10 and np.concatenate(pieces).tolist() == events


@pytest.mark.parametrize("name", ["dvs128.aedat", "sample.aedat4", "sample_ncars.dat", "evt3_sample.raw"])
def test_real_files_read_the_same_in_pieces(real_data, name, monkeypatch):
    monkeypatch.setattr("scm.events.pieces.PIECE_EVENTS", 500 if "ncars" in name else 6000)
    pieces = [part.events for part in read_pieces(real_data / "formats" / name)]
    assert len(pieces) > 3
    np.testing.assert_array_equal(np.sort(np.concatenate(pieces)), np.sort(read_events(real_data / "formats" / name)))

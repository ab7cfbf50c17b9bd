"""Loading by name, from small simulated files in each data set's true layout."""

import hashlib
import io
import json
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tonic
from scipy.io import savemat

from scm.data import EventLayout, Framing, dataset_name, load_recordings, load_split

DOWNLOAD = tonic.Dataset.download  # which reaches only the tests' own stand-in for urlopen


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    def offline(_):
        raise OSError("no network")

    monkeypatch.setenv("SCM_DATA", str(tmp_path))
    monkeypatch.setattr(tonic.Dataset, "download", offline)
    return tmp_path


@pytest.fixture
def simulated(rng):
    def events(width, height, count=200):
        x, y, p = rng.integers([width, height, 2], size=(count, 3)).T
        return x, y, np.sort(rng.choice(10**6, count, replace=False)), p

    return events


def assert_like_tonic(split, dataset, paths, steps):
    """Each sample is tonic's reading of that file, in frames of equal count summed down to 32×32."""
    width, height, _ = dataset.sensor_size
    for frames, path in zip(split.frames, paths, strict=True):
        events, _ = dataset[dataset.data.index(str(path))]
        events = events.ravel()
        events["x"], events["y"] = events["x"] * 32 // width, events["y"] * 32 // height
        np.testing.assert_array_equal(frames, tonic.transforms.ToFrame((32, 32, 2), n_event_bins=steps)(events))


@pytest.fixture
def complete(monkeypatch):
    for name in ("NMNIST", "DVSGesture", "CIFAR10DVS", "ASLDVS"):
        monkeypatch.setattr(getattr(tonic.datasets, name), "_check_exists", lambda _: True)


def test_names_are_known_in_their_natural_spellings(root, monkeypatch):
    spellings = ["n-mnist", "DVS128-Gesture", "dvs_gesture", "CIFAR10-DVS", "ASL-DVS", "MNIST"]
    assert list(map(dataset_name, spellings)) == ["NMNIST", "DVSGesture", "DVSGesture", "CIFAR10DVS", "ASLDVS", None]
    monkeypatch.chdir(root)
    Path("NMNIST").mkdir()
    assert dataset_name("NMNIST") is None


@pytest.mark.parametrize(
    ("name", "archive"),
    [
        ("NMNIST", "train.zip"),
        ("DVSGesture", "ibmGestureTrain.tar.gz"),
        ("CIFAR10DVS", "CIFAR10DVS.zip"),
    ],
)
def test_a_failed_download_says_which_file_goes_where(root, name, archive):
    with pytest.raises(OSError, match=f"no network.*save https://.* as {root}/{name}/{archive}"):
        load_split(name, "train")
    assert not list((root / name).iterdir())


def test_downloads_and_errors_name_addresses_that_work(root, monkeypatch):
    def refused(dataset):
        raise OSError(f"{dataset.url} is out of reach")

    monkeypatch.setattr(tonic.Dataset, "download", refused)
    for name, file in (("DVSGesture", 38020584), ("CIFAR10DVS", 38023437)):
        address = f"https://api.figshare.com/v2/file/download/{file}"
        with pytest.raises(OSError, match=f"{address} is out of reach.*save {address} as"):
            load_split(name, "test")
    with pytest.raises(OSError, match=f"openi dataset download OpenI/ASLDVS.* as {root}/ASLDVS/ASLDVS.zip"):
        load_split("ASLDVS", "test")


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_the_users_own_archive_is_unpacked_whatever_its_checksum_and_never_replaced(root, monkeypatch):
    monkeypatch.setattr(tonic.Dataset, "download", DOWNLOAD)
    monkeypatch.setattr("tonic.download_utils._get_redirect_url", lambda url, max_hops: url)
    (archive := root / "ASLDVS/ASLDVS.zip").parent.mkdir()
    archive.write_bytes(b"half of it")
    with pytest.raises(OSError):
        load_split("ASLDVS", "train")
    assert archive.read_bytes() == b"half of it"

    savemat(sample := io.BytesIO(), {"x": [1, 2], "y": [3, 4], "ts": [5, 6], "pol": [0, 1]})
    letters = {f"Yin Bi - {c}.zip": zipped({f"{c}/{c}_{n}.mat": sample.getvalue() for n in range(5)}) for c in "ab"}
    archive.write_bytes(mirrored := zipped({"ICCV2019_DVS_dataset.zip": zipped(letters)}))
    split = load_split("ASLDVS", "test")
    assert split.labels.tolist() == ["a", "b"] and "10 recordings, and the whole of it has 100,800" in split.notes[0]
    assert archive.read_bytes() == mirrored


def test_a_download_is_checked_kept_and_drawn_without_a_bar(root, monkeypatch, capsys):
    class Response(io.BytesIO):
        url = length = None

    def full_disk(*_):
        raise OSError("No space left")

    served = zipped({"Test/7/1.bin": bytes(5)})
    monkeypatch.setattr(tonic.Dataset, "download", DOWNLOAD)
    monkeypatch.setattr("urllib.request.urlopen", lambda _: Response(served))
    with pytest.raises(OSError, match="corrupted"):
        load_split("NMNIST", "test")
    assert not list((root / "NMNIST").iterdir())
    monkeypatch.setattr(tonic.datasets.NMNIST, "test_md5", hashlib.md5(served).hexdigest())
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(tonic.download_utils, "extract_archive", full_disk)
        load_split("NMNIST", "test")
    assert (root / "NMNIST/test.zip").read_bytes() == served
    assert load_split("NMNIST", "test").labels.tolist() == ["7"]
    shutil.rmtree(root / "NMNIST")
    assert load_split("NMNIST", "test").labels.tolist() == ["7"]
    assert "it/s" not in capsys.readouterr().err


def test_an_unpacked_copy_loads_after_a_failed_download(root, write_bin, monkeypatch):
    monkeypatch.setattr(tonic.Dataset, "download", DOWNLOAD)
    monkeypatch.setattr("tonic.download_utils._get_redirect_url", lambda url, max_hops: url)
    with pytest.raises(OSError, match="offline"):
        load_split("NMNIST", "test")
    write_bin(root / "NMNIST/Test/7/1.bin", [(3, 1, 0, 1)])
    for leftover in ("test.zip", ".unpacking-test.zip"):  # as release 0.2.0 left them
        (root / "NMNIST" / leftover).touch()
    assert load_split("NMNIST", "test").labels.tolist() == ["7"]
    with pytest.raises(ValueError, match="time_unit` cannot act on NMNIST"):
        load_split("NMNIST", "test", layout=EventLayout(time_unit="ms"))


def test_cifar10_dvs_as_published_loads_upright_by_name_by_folder_and_by_file(root):
    # SpikingJelly reads column 127 - bits 8 to 14, and row 127 - bits 1 to 7.
    for label in ("cat", "ship"):
        (root / "CIFAR10DVS" / label).mkdir(parents=True)
        for n in range(10):
            path = root / f"CIFAR10DVS/{label}/cifar10_{label}_{n}.aedat"
            path.write_bytes(b"#!AER-DAT2.0\r\n" + struct.pack(">II", (127 - 100) << 8 | (127 - 20) << 1, 5))
    for data in ("CIFAR10-DVS", root / "CIFAR10DVS"):
        train, test = load_split(data, "train"), load_split(data, "test")
        assert (len(train.labels), test.labels.tolist()) == (18, ["cat", "ship"])
        assert np.argwhere(test.frames[0]).tolist() == [[0, 1, 20 // 4, 100 // 4]]
    np.testing.assert_array_equal(load_recordings(path, train.framing).frames[0], test.frames[0])


def test_what_tonic_fetches_is_loaded_and_its_chatter_kept_off_standard_output(root, write_bin, monkeypatch, capsys):
    def download(dataset):
        print("Extracting")
        write_bin(Path(dataset.location_on_system, dataset.folder_name, "7/1.bin"), [(3, 1, 0, 1)])

    monkeypatch.setattr(tonic.Dataset, "download", download)
    split = load_split("NMNIST", "test")
    assert (split.labels.tolist(), split.frames.shape, split.frames[0, 0, 1, 1, 3]) == (["7"], (1, 9, 2, 34, 34), 1)
    assert capsys.readouterr().out == ""


def test_an_interrupted_unpacking_is_done_again(root, monkeypatch):
    def interrupted(source, target, replace=Path.replace):
        if source.name == "2.bin":
            raise KeyboardInterrupt
        return replace(source, target)

    (root / "NMNIST").mkdir()
    (root / "NMNIST/test.zip").write_bytes(zipped({"Test/0/1.bin": bytes(5), "Test/1/deeper/2.bin": bytes(5)}))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        load_split("NMNIST", "test")
    assert (root / "NMNIST/Test/0/1.bin").exists()
    assert len(load_split("NMNIST", "test").labels) == 2


def test_an_unpacked_copy_loads_offline_and_refuses_a_model_of_another_sensor(root, write_bin):
    write_bin(root / "NMNIST/Train/7/1.bin", [(3, 1, 0, 1)])
    assert load_split("NMNIST", "train", size=(40, 40)).frames[0, 0, 1, 1, 3] == 1
    with pytest.raises(ValueError, match="34x34 sensor, but the frames are for one of 128x128"):
        load_split("NMNIST", "train", framing=Framing(9, (32, 32), (128, 128)))


def test_tonics_gestures_have_the_papers_framing_and_record_their_variant(root, simulated, complete):
    paths = [root / f"DVSGesture/ibmGestureTrain/user01_fluorescent_led/{label}.npy" for label in (0, 10)]
    paths[0].parent.mkdir(parents=True)
    for path in paths:
        x, y, t, p = simulated(128, 128)
        np.save(path, np.column_stack([x, y, p, t / 1000]))
    dataset = tonic.datasets.DVSGesture(str(root))
    (root / "DVSGesture/ibmGestureTrain.tar.gz").touch()
    paths[0].with_name("._0.npy").touch()
    split = load_split("DVS128-Gesture", "train")
    assert split.labels.tolist() == [dataset.classes[0], dataset.classes[10]]
    assert split.framing == Framing(40, (32, 32), (128, 128), "count")
    assert_like_tonic(split, dataset, paths, 40)
    assert "tonic's cut" in split.details["variant"]
    assert (split.details["samples"], split.details["complete"]) == (2, {"train": 1077, "test": 264})
    assert load_split("DVSGesture", "train", framing=Framing(bin_ms=100)).lengths.tolist() == [10, 10]


def test_ibms_gestures_are_cut_at_their_labelled_times(root):
    folder = root / "DVSGesture/DvsGesture"
    folder.mkdir(parents=True)
    body = b"".join(struct.pack("<II", 127 << 17 | 4 << 2 | 3, t) for t in range(100))
    header = b"#!AER-DAT3.1\r\n#Source 1: DVS128\r\n#!END-HEADER\r\n" + struct.pack("<hh6i", 1, 1, 8, 4, 0, *[100] * 3)
    (folder / "user01_led.aedat").write_bytes(header + body)
    (folder / "user01_led_labels.csv").write_bytes(b"class,startTime_usec,endTime_usec\r\n1,10,30\r\n8,50,90\r\n")
    (folder / "trials_to_train.txt").write_text("user01_led.aedat\n\n")
    for data in ("DVSGesture", folder):
        split = load_split(data, "train")
        assert split.labels.tolist() == ["Hand clapping", "Arm roll"]
        assert split.frames[:, :, 1, 1, 31].sum(axis=1).tolist() == [20, 40]
        assert split.details["complete"] == {"train": 1176, "test": 288}
    (folder / "user01_led_labels.csv").write_text("class,startTime_usec,endTime_usec\n1,10,35\n8,50,90\n")
    assert load_split(folder, "train").frames[0].sum() == 25


def test_cifar10_dvs_has_a_seeded_stratified_disjoint_and_saved_split(
    root, simulated, write_aedat4, complete, monkeypatch
):
    for label, count in (("cat", 20), ("ship", 10)):
        for n in range(count):
            write_aedat4(
                root / f"CIFAR10DVS/{label}/cifar10_{label}_{n}.aedat4", list(zip(*simulated(128, 128), strict=True))
            )
    train, test = load_split("CIFAR10-DVS", "train"), load_split("CIFAR10-DVS", "test")
    assert (train.details["classes"], test.details["classes"]) == ({"cat": 18, "ship": 9}, {"cat": 2, "ship": 1})
    assert len({*train.details["recordings"], *test.details["recordings"]}) == 30
    assert json.loads(json.dumps(test.details))["seed"] == 0
    paths = [root / "CIFAR10DVS" / name for name in test.details["recordings"]]
    assert_like_tonic(test, tonic.datasets.CIFAR10DVS(str(root)), paths, 20)
    shutil.copytree(root / "CIFAR10DVS", root / "elsewhere/CIFAR10DVS")
    monkeypatch.setenv("SCM_DATA", str(root / "elsewhere"))
    assert load_split("CIFAR10DVS", "test", limit=1).details["recordings"] == test.details["recordings"]


def test_asl_dvs_has_labels_with_gaps_and_is_split_80_to_20(root, simulated, complete):
    for label in "iky":
        (root / "ASLDVS" / label).mkdir(parents=True)
        for n in range(5):
            x, y, t, p = simulated(240, 180)
            fields = {"x": x.astype("u1"), "y": y.astype("u1"), "ts": t.astype("i4"), "pol": p.astype("u1")}
            savemat(root / f"ASLDVS/{label}/{label}_{n:04}.mat", fields, oned_as="column")
    train, test = load_split("ASL-DVS", "train"), load_split("ASL-DVS", "test")
    assert (train.labels.tolist(), test.labels.tolist()) == (list("iiiikkkkyyyy"), list("iky"))
    assert "100,800" in test.details["variant"] and test.framing.sensor == (180, 240)
    paths = [root / "ASLDVS" / name for name in test.details["recordings"]]
    assert_like_tonic(test, tonic.datasets.ASLDVS(str(root)), paths, 20)

"""Arrays, tonic's data sets and torch's, as splits. tonic's own frames are the reference for its events."""

import numpy as np
import pytest
import tonic
import torch
from torch.utils.data import DataLoader, IterableDataset, SubsetRandomSampler, TensorDataset

from scm import Framing, Split, as_split, evaluate, train


class Camera(tonic.Dataset):
    """Simulated events on the left or the right."""

    sensor_size = (12, 10, 2)

    def __init__(self, samples, transform=None):
        super().__init__("unused", transform)
        self.samples = samples

    def __len__(self):
        return self.samples

    def __getitem__(self, n):
        rng = np.random.default_rng([self.samples, n])
        x, y, p = rng.integers([5, 9, 2], size=(90, 3)).T
        t = np.sort(rng.integers(3000 + 1000 * (n % 3), size=90))  # so dense that ms would fit too
        events = tonic.io.make_structured_array(x + 6 * (n % 2), y, t, p)
        return self.transform(events) if self.transform else events, n % 2


def test_tonics_events_get_its_sensor_and_its_frames():
    split = as_split(Camera(5), framing=Framing(3, by="count"))
    wanted = [
        frames for frames, _ in (Camera(5, tonic.transforms.ToFrame((12, 10, 2), n_event_bins=3))[n] for n in range(5))
    ]
    assert np.array_equal(split.frames, wanted) and (split.source, split.labels.tolist()) == ("Camera", list("01010"))
    assert as_split(Camera(3), framing=Framing(bin_ms=1)).lengths.tolist() == [3, 4, 5]


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_loaders_shuffling_padding_and_dropped_batch_are_not_the_datas(batch_first):
    data = Camera(7, tonic.transforms.ToFrame((12, 10, 2), time_window=1000))
    split = as_split(DataLoader(data, 4, True, collate_fn=tonic.collation.PadTensors(batch_first), drop_last=True))
    for n in range(7):
        assert np.array_equal(split.frames[n, : split.lengths[n]], data[n][0])
    assert len(set(split.lengths)) > 1 and split.frames.sum() == sum(data[n][0].sum() for n in range(7))


def test_arrays_tensors_and_every_kind_of_torch_data_give_the_same_split(rng):
    frames, labels = rng.poisson(1, (6, 4, 5)).astype(np.float32), np.arange(6) % 3
    data = TensorDataset(torch.tensor(frames), torch.tensor(labels))

    class Stream(IterableDataset):
        def __iter__(self):
            return zip(frames, labels.astype(float), strict=True)

    ways = [(frames, labels), data.tensors, [list(frames), list(labels)], data, Stream(), DataLoader(Stream(), 4)]
    ways += [
        DataLoader(data, 4, collate_fn=lambda items: torch.utils.data.default_collate(items)),
        DataLoader(data, None),
    ]
    for split in map(as_split, ways):
        assert np.array_equal(split.frames, frames) and split.labels.tolist() == list("012012")
    assert np.array_equal(as_split(DataLoader(data, 2, sampler=SubsetRandomSampler([4, 1]))).frames, frames[[1, 4]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((np.zeros((4, 28, 28, 3)), np.arange(4)), r"\(N, T, C, H, W\), \(N, T, channels\).*\(4, 28, 28, 3\)"),
        ((np.zeros((4, 5)), np.arange(4)), r"\(N, T, channels\)"),
        ((np.zeros((4, 5, 6)), np.eye(4)), r"labels \(N,\)"),
        ((np.zeros((4, 5, 6)), np.arange(4) / 3), "whole numbers or text"),
        ((np.zeros((4, 5, 6), complex), np.arange(4)), "complex"),
        (Split(np.zeros((4, 3, 8, 8, 2)), np.arange(4)), "polarities last"),
        (([np.zeros((5, 6)), np.zeros((5, 7))], [0, 1]), "differ in length only"),
        (np.zeros((4, 5, 6)), r"a pair \(frames, labels\).*not ndarray"),
        (TensorDataset(torch.zeros(4, 5, 6)), "an item is 1 parts"),
        ([({"events": 1}, 0)] * 3, "array of events or frames"),
        (
            DataLoader([(np.zeros((5, 6)), 0)] * 3, 3, collate_fn=lambda _: (np.zeros((5, 3, 6)), [0] * 3)),
            "samples first",
        ),
    ],
)
def test_a_wrong_shape_or_type_is_told_the_right_ones(data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train(data)


def test_a_setting_that_cannot_act_and_arrays_given_apart_are_refused():
    with pytest.raises(ValueError, match="frames already"):
        as_split((np.zeros((4, 5, 6)), np.arange(4)), framing=Framing(bin_ms=2))
    with pytest.raises(TypeError, match="one pair"):
        train(np.zeros((4, 5, 6)), np.arange(4))


def test_a_data_set_trains_and_another_is_framed_as_it_was():
    network, _ = train(as_split(Camera(40), framing=Framing(4)), 8)
    result = evaluate(network, DataLoader(Camera(9), 4), "norse")
    assert (result.samples, result.spike_accuracy, len(result.spike_accuracy_by_step)) == (9, 1, 4)
    network.provenance["framing"] = None
    with pytest.raises(ValueError, match="does not say how events are cut"):
        evaluate(network, Camera(9), "norse")

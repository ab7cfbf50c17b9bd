"""The Gram matrix of the features, a column of ones and the one-hot labels, to float64's precision."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic

_BLOCK = 4096  # rows in one matrix product
_WORDS = 256  # of 64 rows each, in one round of bit counting


def moments(piece: np.ndarray, targets: np.ndarray, classes: int) -> np.ndarray:
    """The upper triangle of MᵀM, where M has a row [features, 1, one-hot class] for each sample and step."""
    _, steps, width = piece.shape
    rows, labels = piece.reshape(-1, width), np.repeat(targets, steps)
    total = np.zeros((width + 1 + classes,) * 2)
    done = _add_spikes(rows, labels, total) if np.isin(rows[0], (0, 1)).all() else 0
    blocks = {small: np.empty((_BLOCK, len(total)), np.float32 if small else np.float64) for small in (True, False)}
    for start in range(done, len(rows), _BLOCK):
        part = rows[start : start + _BLOCK]
        # Products of small whole numbers add up exactly in float32, which is twice as quick.
        block = blocks[_small_counts(part)][: len(part)]
        block[:, :width], block[:, width], block[:, width + 1 :] = part, 1, 0
        block[np.arange(len(part)), width + 1 + labels[start : start + _BLOCK]] = 1
        with np.errstate(over="ignore", invalid="ignore"):  # the solver reports these
            total += block.T @ block
    return total


def _small_counts(rows: np.ndarray) -> bool:
    whole = rows.dtype == np.uint8 or all(np.array_equal(part, np.rint(part)) for part in (rows[:8], rows))
    return bool(whole and rows.min() > -64 and rows.max() < 64)


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@njit(cache=True, nogil=True)
def _add_spikes(rows: np.ndarray, labels: np.ndarray, total: np.ndarray) -> int:
    """Add the rows' moments by counting bits, for as long as they hold only 0 and 1. Return how many were added."""
    width, size = rows.shape[1], len(total)
    columns, word = np.empty((size, _WORDS), np.int64), np.empty(size, np.int64)
    for start in range(0, len(rows), 64 * _WORDS):
        words = min(_WORDS, (len(rows) - start + 63) // 64)
        for w in range(words):
            first, other = start + 64 * w, False
            for j in range(size):
                word[j] = 0
            for n in range(min(64, len(rows) - first)):
                row, bit = rows[first + n], 1 << n
                for j in range(width):
                    word[j] |= bit if row[j] == 1 else 0
                    other |= (row[j] != 0) & (row[j] != 1)
                word[width] |= bit
                word[width + 1 + labels[first + n]] |= bit
            if other:
                return start
            for j in range(size):
                columns[j, w] = word[j]
        for i in range(size):
            for j in range(i, size):
                both = 0
                for w in range(words):
                    both += _count_bits(columns[i, w] & columns[j, w])
                total[i, j] += both
    return len(rows)

"""Events from columns of numbers: which column is which, and in what unit the time is."""

import re
from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

from scm.events.layout import MAX_SIDE, MICROSECONDS, EventLayout
from scm.events.recording import pack

_ROLES = {
    "t": "t ts time times timestamp timestamps",
    "x": "x xs xaddr col column",
    "y": "y ys yaddr row",
    "p": "p ps pol polarity polarities on sign",
}
_UNITS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us μs usec micros microsecond microseconds",
    "ns": "ns nsec nanos nanosecond nanoseconds",
}
_RULES = {
    "t": "a finite time",
    "x": f"a whole x from 0 to {MAX_SIDE - 1}",
    "y": f"a whole y from 0 to {MAX_SIDE - 1}",
    "p": "a polarity, where all must be 0 and 1, or all -1 and 1",
}


def _meaning(name: str, spellings: dict[str, str]) -> str | None:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return next((key for word in words for key, known in spellings.items() if word in known.split()), None)


def role_of(name: str) -> str | None:
    """Which of t, x, y and p a name such as "Timestamp (ms)" stands for."""
    return _meaning(name, _ROLES)


def named_columns(names: Sequence[str]) -> dict[str, int]:
    """The position of each of t, x, y and p that `names` hold once. A bare name beats "row number" or "x_raw"."""
    found = {}
    for role, spellings in _ROLES.items():
        fitting = [n for n, name in enumerate(names) if role_of(name) == role]
        for narrower in (spellings.split(), [role]):
            fitting = [n for n in fitting if names[n].casefold() in narrower] or fitting
        if len(fitting) == 1:
            found[role] = fitting[0]
    return found


def events_from_columns(
    columns: Sequence[np.ndarray], names: Sequence[str], layout: EventLayout, place: Callable[[int], str]
) -> np.ndarray:
    """`names` is empty if the columns have none. `place` says where in the file a row is."""
    order = named_columns(names)
    if len(order) < 4 and layout.columns:
        if len(layout.columns) != len(columns):
            raise ValueError(f"has {len(columns)} columns, but --columns {layout.columns} lists {len(layout.columns)}")
        order = {role: layout.columns.index(role) for role in "txyp"}
    elif len(order) < 4:
        order = _infer_order(columns, order)
    for role, n in order.items():
        if (misfits := _misfits(role, columns[n])).any():
            row = int(np.argmax(misfits))
            raise ValueError(f"{place(row)}, column {n + 1}: {columns[n][row]} is not {_RULES[role]}")
    t, x, y, p = (columns[order[role]] for role in "txyp")
    unit = (_meaning(names[order["t"]], _UNITS) if names else None) or layout.time_unit
    unit = unit or _infer_unit(t, (int(x.max(initial=0)) + 1) * (int(y.max(initial=0)) + 1))
    return pack(x, y, _microseconds(t, unit), p > 0)


def _misfits(role: str, values: np.ndarray) -> np.ndarray:
    if role == "t":
        return ~np.isfinite(values)
    if role == "p":
        return (values != 1) & (values != (-1 if (values == -1).sum() > (values == 0).sum() else 0))
    return ~((values >= 0) & (values < MAX_SIDE) & (values == np.floor(values)))


def _infer_order(columns: Sequence[np.ndarray], named: dict[str, int]) -> dict[str, int]:
    """The one order that the values allow. Unless named, y is the column after x."""
    if len(columns) != 4:
        raise ValueError(f"has {len(columns)} columns, not named t, x, y and p: pass --columns, such as _txyp")
    orders = [{role: order.index(role) for role in "txyp"} for order in permutations("txyp")]
    orders = [o for o in orders if named.items() <= o.items() and (o["y"] == o["x"] + 1 or {"x", "y"} <= named.keys())]
    if len(columns[0]) == 0 and orders:
        return orders[0]
    faults = {(role, n): _misfits(role, values).sum() for role in "txyp" for n, values in enumerate(columns)}
    costs = [sum(faults[pair] for pair in order.items()) for order in orders]
    # With a few bad values the nearest order still stands, so that the error can point at them.
    orders = [o for o, cost in zip(orders, costs, strict=True) if cost == min(costs) and cost <= len(columns[0]) / 2]
    if len(orders) > 1:
        widest = max(columns, key=lambda values: float(values.max()) - float(values.min()))
        if len(widest) > 2 and (widest[1:] >= widest[:-1]).all():
            orders = [order for order in orders if columns[order["t"]] is widest] or orders
    if len(orders) != 1:
        options = " or ".join("".join(sorted(order, key=order.__getitem__)) for order in orders) or "such as txyp"
        raise ValueError(f"does not show which column is which: pass --columns {options}")
    return orders[0]


def _infer_unit(t: np.ndarray, pixels: int) -> str:
    """Whole numbers are µs and fractions are seconds, unless the values make that doubtful."""
    if len(t) == 0 or (span := float(t.max()) - float(t.min())) == 0:
        return "ns" if len(t) and t[0] > 1e17 else "us"
    first, many = float(t.min()), len(t) >= 1000
    if t.dtype.kind != "f" or (t == np.floor(t)).all():
        if first > 1e14:  # a date
            return "ns" if first > 1e17 else "us"
        rate = len(t) / span * 1e6  # events a second, if these are µs
        crowded, sparse = rate > max(2e6, 300 * pixels), rate < 100 and span > 6e7
        if not (1e12 < first < 4e12 or (many and (crowded or sparse))):
            return "us"
    else:
        # Cameras tick in µs, so milliseconds have three decimals at most.
        thousandths = t.astype(np.float64) * 1000
        finer = (np.abs(thousandths - np.round(thousandths)) > 2 * np.finfo(t.dtype).eps * np.abs(thousandths)).any()
        if 1e9 < first < 4e9 or (finer and span <= max(10, len(t) / 1000)):
            return "s"
    raise ValueError(f"does not show the unit of its times, {t.min()} to {t.max()}: pass --time-unit s, ms, us or ns")


def _microseconds(t: np.ndarray, unit: str) -> np.ndarray:
    if len(t) and max(-float(t.min()), float(t.max())) * MICROSECONDS[unit] >= 2**62:
        raise ValueError(f"has times up to {t.max()} {unit}, which is too large: check --time-unit")
    if t.dtype.kind == "f":
        return np.round(t.astype(np.float64) * MICROSECONDS[unit])
    return t // np.uint16(1000) if unit == "ns" else t.astype(np.int64) * int(MICROSECONDS[unit])

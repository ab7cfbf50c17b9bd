"""The sizes past which a circuit is refused, before the memory for it is taken."""

LIMITS = {"neurons": 20_000_000, "synapses": 100_000_000, "recorded neuron steps": 200_000_000}


def check_size(count: int, what: str, remedy: str = "make the circuit smaller") -> None:
    if count > LIMITS[what]:
        raise ValueError(f"{count:,} {what} are over the limit of {LIMITS[what]:,}: {remedy}")

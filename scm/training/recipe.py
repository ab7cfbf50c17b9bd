"""Training settings, and the presets."""

from dataclasses import dataclass, replace

from ifmp_brian.validation import check_choice, check_count, check_given, check_number, check_seed

CHOICES = {
    "backbone": ("compact", "wide", "resnet18"),
    "neuron": ("plif", "lif"),
    "loss": ("ce", "mse", "tet", "sce", "srl", "spikemax"),
    "method": ("surrogate", "dspike", "rewiring"),
    "schedule": ("cosine", "constant"),
    "precision": ("auto", "float32", "bfloat16"),
    "engine": ("fused", "norse"),
}
AUGMENTATIONS = ("shift", "turn", "zoom", "flip", "erase")


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a training run's result, but for the data. docs/training.md explains each setting."""

    backbone: str = "compact"
    neuron: str = "plif"
    loss: str = "tet"
    method: str = "surrogate"
    epochs: int | None = None
    batch: int = 32
    learning_rate: float = 3e-3
    schedule: str = "cosine"
    weight_decay: float = 0.01
    smoothing: float = 0.1
    augment: tuple[str, ...] = ()
    validation: float = 0.05
    precision: str = "auto"
    seed: int = 0
    engine: str = "fused"

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        object.__setattr__(self, "augment", tuple(self.augment))
        for kind in self.augment:
            check_choice("augment", kind, AUGMENTATIONS)
        check_given(check_count, epochs=self.epochs, batch=self.batch)
        check_number("learning_rate", self.learning_rate)
        check_number("weight_decay", self.weight_decay, zero=True)
        for name in ("smoothing", "validation"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be a share from 0 to below 1, not {getattr(self, name)!r}")
        check_seed(self.seed)

    def epochs_for(self, samples: int) -> int:
        """`epochs` if given; else about 150,000 samples in all, but 3 to 20 passes."""
        return self.epochs or min(max(round(150_000 / samples), 3), 20)


_PAPER = Recipe(
    "resnet18", loss="ce", epochs=30, batch=16, learning_rate=1e-3, schedule="constant", weight_decay=0, smoothing=0
)
PRESETS = ("default", "nmnist", "paper")


def preset(name: str, dataset: str | None = None) -> Recipe:
    """A named recipe. The paper's depends on the `dataset`, by its name in tonic."""
    check_choice("preset", name, PRESETS)
    if name == "paper":
        return replace(_PAPER, epochs=3) if dataset == "ASLDVS" else _PAPER
    if name == "nmnist":
        return Recipe("wide", epochs=28, batch=64, weight_decay=0.05, augment=("shift", "turn", "zoom", "erase"))
    return Recipe()

"""Tables 2 and 3 of Tang et al.: every loss and training method, with and without SCM."""

from subset import RECIPE, RUNS, SEEDS, TEST, TRAINING

from scm import run_protocol, write_tables

results = run_protocol(TRAINING, TEST, RECIPE, RUNS, len(SEEDS), log=print)
caption = (
    f"The compact backbone on {len(TRAINING.labels):,} samples of {TRAINING.source}, a fifth of them for validation, "
    f"with {RECIPE.epochs} epochs for each stage."
)
print(write_tables(results, "figures", caption))

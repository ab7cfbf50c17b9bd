"""Train in Norse, rebuild in Brian2, and draw both simulators' spikes: python experiments/brian2_reimport.py [DATA]

Without DATA, the events are simulated.
"""

import sys

from scm import evaluate, evaluation_figure, load_split, simulated_digits, train

if data := sys.argv[1:]:
    training, test = load_split(data[0], "train", limit=5000), load_split(data[0], "test", limit=1000)
else:
    training, test = simulated_digits()
network, _ = train(training, epochs=4)
evaluation = evaluate(network, test, "brian2")
print(f"{evaluation.mismatched_spikes} of {sum(evaluation.spikes_by_layer):,} spikes are mismatched")
evaluation_figure(network, test, evaluation).savefig("figures/brian2_reimport.png", dpi=75)

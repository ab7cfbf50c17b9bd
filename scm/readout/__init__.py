"""Stage 2 of Spike Count Maximization: a spiking readout fitted to (N, T, d) features. It needs no torch."""

from scm.readout.classifier import RefinedSCMClassifier, SCMClassifier
from scm.readout.search import GAMMAS, GammaSearch, search_gamma
from scm.readout.solver import History

__all__ = ["GAMMAS", "GammaSearch", "History", "RefinedSCMClassifier", "SCMClassifier", "search_gamma"]

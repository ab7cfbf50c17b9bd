import numpy as np
from matplotlib.figure import Figure

from scm import Layer, SpikingNetwork, draw_rasters
from scm.plots import plot_raster


def test_a_raster_draws_every_spike_that_its_title_counts(rng):
    layer = Layer(rng.normal(size=(8, 2, 1, 1)), np.zeros(8))
    network = SpikingNetwork((2, 9, 9), 5, (layer,), tuple(map(str, range(648))))
    draw_rasters(figure := Figure(), network, rng.poisson(1, (5, 2, 9, 9)), backend=None)
    drawn = len(figure.axes[-1].collections[0].get_offsets())
    assert drawn > 200 and figure.axes[-1].get_title("right") == f"{drawn:,} spikes"


def test_a_raster_of_some_neurons_says_so():
    ax = plot_raster(Figure().subplots(), np.ones((3, 500), bool), most=40)
    assert (len(ax.collections[0].get_offsets()), ax.get_title("left")) == (120, "40 of 500 neurons shown")

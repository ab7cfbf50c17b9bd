"""Stage 1 of Algorithm 1: backbones, losses and the surrogate-gradient training loop."""

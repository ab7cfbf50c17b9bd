"""Stage 1 of Algorithm 1, and the pipeline that joins it to the readout."""

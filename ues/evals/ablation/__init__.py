"""The gate: whether a candidate run may replace a reference run."""

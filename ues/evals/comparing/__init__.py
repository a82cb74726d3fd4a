"""Is it better? Arms side by side, the reference arm of a run, and runs that stop once they know."""

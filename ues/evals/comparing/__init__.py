"""Is it better? Arms side by side, a run's reference arm, and runs that stop once they know."""

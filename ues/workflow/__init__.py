"""Plans, and the waves in which their tasks can safely run."""

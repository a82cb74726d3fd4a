"""Which model gets a task, and how to reach it."""

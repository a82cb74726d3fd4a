"""A model server that follows a script, for testing suites and clients at no cost."""

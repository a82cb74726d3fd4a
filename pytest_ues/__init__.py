"""The pytest plugin: options, items, fixtures and terminal output. The logic is in `ues`."""

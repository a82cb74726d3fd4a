"""Lint: what would keep a skill from loading or firing, by host."""

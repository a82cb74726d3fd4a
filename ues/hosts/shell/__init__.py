"""Reads shell commands, to tell which of them are risky."""

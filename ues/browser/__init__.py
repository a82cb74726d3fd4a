"""Capturing and inspecting pages in a real browser."""

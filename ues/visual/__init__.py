"""Checks on a rendered interface: semantics, geometry, pixels, layout and design tokens."""

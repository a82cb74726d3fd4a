"""Runs agents and graders in a container image, with Podman or Docker."""

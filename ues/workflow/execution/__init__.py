"""Runs the tasks of a work item with agents, and applies verified work to the project."""

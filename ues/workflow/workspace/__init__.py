"""Snapshots of the project, merges between them, and the worktrees that executors edit."""

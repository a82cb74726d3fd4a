"""Helps the author of a skill: a starter project, drafted cases and better descriptions."""

"""Trigger verdicts from a real client: recorded once, replayed, and rerun only where needed."""

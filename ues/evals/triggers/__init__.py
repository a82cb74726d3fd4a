"""Trigger, routing and lint cases: the files that skill authors keep, judged."""

"""From case file to case, outcome, summary and gate."""

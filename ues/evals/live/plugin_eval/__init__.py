"""Runs the cases of `claude plugin eval` as tasks, on any agent."""

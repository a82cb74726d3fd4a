"""Which skills a prompt calls for, and how much care a task needs."""

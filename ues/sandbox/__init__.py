"""Confines the processes of a trial to their workspace, with the sandboxes that systems have."""

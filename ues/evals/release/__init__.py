"""Release gates: each is decided from evidence of this very commit."""

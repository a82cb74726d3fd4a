"""Running agents, and turning what they did into receipts."""

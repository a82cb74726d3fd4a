"""Plans: their format, their rules, and the waves that they are scheduled into."""

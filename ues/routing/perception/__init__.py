"""Media perception: look in context, or delegate once and get a grounded report."""

"""What goes into a request: the evidence store, the budget and the prompt envelope."""

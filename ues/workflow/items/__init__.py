"""Work items: the durable state of a plan, and the steps that may change it."""

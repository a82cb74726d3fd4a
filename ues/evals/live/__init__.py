"""Live evals: real agents on tasks and trigger prompts, in repeated trials."""

"""Reading, finding and linting skills."""

"""The model's map of the brain's regions, fitted to a scan."""

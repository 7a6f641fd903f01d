"""From data sets on disk to training examples."""

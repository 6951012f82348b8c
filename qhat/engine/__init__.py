"""What to compute, and in which order."""

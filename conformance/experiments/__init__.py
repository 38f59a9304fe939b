"""Further trials that find the cause of a failure."""

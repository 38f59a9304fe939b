"""What a backend claims to implement, and the levels that are built in."""

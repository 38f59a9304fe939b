"""Values and shapes that several families share."""

"""Routes that add, list, edit and delete references."""

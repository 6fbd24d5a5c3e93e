"""Routes that find and list duplicates among the references."""

"""`Collection.duplicates`: finds the content that references share, and verifies their files."""

"""Derives pairs, groups and best copies from the matches between references."""

"""Turns verifications into matches: path selection, fusion and gap splitting."""

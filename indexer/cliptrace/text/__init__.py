"""Parses and tokenizes the text of references: subtitles, metadata and transcribed speech."""

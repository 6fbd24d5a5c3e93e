"""Routes for the subtitles and speech transcripts of references."""

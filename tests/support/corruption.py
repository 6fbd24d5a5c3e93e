"""Corrupts files, as a failing disk would."""


def flip_bit(path):
    """Invert the lowest bit of the middle byte of the file at `path`."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)

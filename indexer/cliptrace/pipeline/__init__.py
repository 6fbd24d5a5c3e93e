"""What a worker computes: fingerprints, searches and models."""

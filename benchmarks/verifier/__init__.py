"""The stages of `scripts/fit_verifier.py`: training sets, labelled examples and the fit."""

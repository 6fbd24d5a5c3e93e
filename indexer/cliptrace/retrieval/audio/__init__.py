"""IVFADC and temporal voting."""

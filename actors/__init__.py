"""The supervisor's nursery tree."""

"""The store and the settings."""

"""The scripted model and the demo that runs on it."""

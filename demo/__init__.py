"""The scripted model, the demo that runs on it, and the demo's lesson."""

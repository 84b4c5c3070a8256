"""What screens are made of. It knows nothing of sessions."""

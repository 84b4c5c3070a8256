"""What the views of a session's runs and of rival attempts are made of."""

"""What a fenced or confined process sees of the machine. Nothing here knows about sessions."""

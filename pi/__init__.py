"""All that knows Pi: its flags, records, files and our extension."""

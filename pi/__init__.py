"""All that we know of Pi: its command line, events, files and folders, and our extension for it."""

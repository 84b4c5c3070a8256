"""What the transcript is made of: its items as lines, the colours of Pi's theme, and finding text."""

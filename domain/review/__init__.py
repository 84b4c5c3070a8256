"""The rules of reviewing work: comments, how they follow their lines, and which files a diff has."""

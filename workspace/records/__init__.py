"""What the board keeps of files for itself, apart from the user's repository. Start at repository.py."""

"""The `agent-board` command: main.py, and a module for each family of verbs."""

"""The names of the files that Pi reads its instructions and skills from."""

INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")
# What Pi reads at start-up in its directory, and in each folder above that.
CONTEXT_FILES = (*INSTRUCTION_FILES, ".agents/skills")

"""The names of the folders that tools fill, and can fill again."""

TOOL_FOLDERS = frozenset((
    "node_modules", "bower_components", ".venv", "__pycache__", ".tox", ".nox", ".eggs", ".mypy_cache",
    ".pytest_cache", ".ruff_cache", ".hypothesis", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo",
    ".parcel-cache", ".dart_tool", ".stack-work", ".zig-cache",
))  # fmt: skip

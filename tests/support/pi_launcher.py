"""The `pi` of a quick rig: real Pi, except that it is asked for its version and its models only once.

Every new supervisor asks both, which costs two starts of Pi. What real Pi printed is kept, and is printed
again to any test whose set-up is the same. Its Node is also tuned for a life of a few seconds.
"""

import shlex

# Optimising code, and collecting garbage often and in threads, never pays off in so short a life.
_NODE_FLAGS = "--no-opt --single-threaded-gc --min-semi-space-size=16"

# `answer FILE ARGUMENT` prints the file, which real Pi fills first. A failure is passed on and not kept.
_SCRIPT = r"""
answer() {
  if [ ! -e "$1" ]; then
    # A confined Pi can't keep its answer.
    [ -w "$kept" ] || exec "$node" $flags "$pi" "$2"
    "$node" $flags "$pi" "$2" >"$1.$$" || { status=$?; cat "$1.$$"; rm "$1.$$"; exit $status; }
    mv "$1.$$" "$1"
  fi
  exec cat "$1"
}
case "$*" in
--version) answer "$kept/version" --version ;;
--list-models)
  # Extensions can add models, or fail, so with any of those Pi is asked anew.
  if [ "$PI_CODING_AGENT_DIR" = "$agent" ] && [ ! -e "$agent/extensions" ] && [ ! -e .pi ]; then
    set_up=$({
      env | grep -E '^[A-Z_]*_(KEY|TOKEN)='
      # Neither the scripted model's port nor the empty auth.json that Pi writes changes the list.
      cd "$agent" && sed -e 's/127\.0\.0\.1:[0-9]*//' models.json settings.json && grep -vx '{}' auth.json
    } 2>/dev/null | cksum)
    answer "$kept/models $set_up" --list-models
  fi ;;
esac
exec "$node" $flags "$pi" "$@"
"""


def write_launcher(path, *, real, agent, kept):
    """`agent` is the rig's agent folder, and `kept` is a folder for the answers of this version of Pi."""
    for folder in (path.parent, kept):
        folder.mkdir(parents=True, exist_ok=True)
    # As need_pi in scripts/tools.sh writes it.
    _exec, node, pi, _arguments = shlex.split(real.read_text(), comments=True)
    names = {"node": node, "flags": _NODE_FLAGS, "pi": pi, "agent": agent, "kept": kept}
    values = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in names.items())
    path.write_text(f"#!/bin/sh\n{values}{_SCRIPT}")
    path.chmod(0o755)

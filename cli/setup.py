"""Getting started."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completions(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    For bash, add this to ~/.bashrc: eval "$(agent-board completions bash)"
    """
    from click.shell_completion import get_completion_class

    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(context.find_root().command, {}, "agent-board", "_AGENT_BOARD_COMPLETE").source())


@click.command()
def demo() -> None:
    """Try the board with a scripted model. Needs no account."""
    from ..demo.stage import staged
    from .board import open_board, require_terminal

    require_terminal()
    with staged():
        open_board(label="DEMO · scripted model")

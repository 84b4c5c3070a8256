"""Whether a shell command names the user's checkout."""

import pytest
from agent_board.workspace.records.shell_paths import names_folder


@pytest.mark.parametrize(
    ("command", "is_named"),
    [
        ("ls shop/ && pytest ./shop src/shop", False),
        ("cat ~/shop.txt /etc/hostname; cd ..", False),
        ("cd ~/shop && git clean -fdx", True),
        ('git -C "$HOME"/sh* commit -am oops', True),
        ("cd ../..; cd shop; touch a", True),
        ("echo x>../../shop/new", True),
        ("sh -c 'cd $CHECKOUT; make'", True),
    ],
)
def test_only_a_path_that_leads_there_counts(tmp_path, command, is_named):
    checkout, worktree = tmp_path / "shop", tmp_path / "trees/task"
    for folder in (checkout, worktree / "shop"):
        folder.mkdir(parents=True)
    variables = {"HOME": str(tmp_path), "CHECKOUT": str(checkout)}
    assert names_folder(command, str(checkout), str(worktree), variables) is is_named

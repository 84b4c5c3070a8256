"""The board has fields where the verbs have flags, so it rewords the remedies in refusals."""

from agent_board.protocol.request import with_new_ids
from agent_board.protocol.starting import DispatchEach
from agent_board.ui.start.form import for_the_dialog


async def test_the_remedy_for_a_refused_task_names_a_field_of_the_start_dialog(tree):
    async def remedy(request):
        text = for_the_dialog(await tree.refused(request))
        assert "--" not in text
        return text

    def for_each_item(**options):
        return DispatchEach(tree.dispatch("{item}", **options).task, with_new_ids(["a"]))

    assert "another Directory" in await remedy(tree.dispatch("Task", cwd=str(tree.project / "missing")))
    assert "another Directory" in await remedy(tree.dispatch("Task", worktree=True))
    assert "read-only as the Isolation" in await remedy(for_each_item())
    assert "turn Confinement off" in await remedy(tree.dispatch("Task", sandbox=True))

    tree.git("init", "-b", "main")
    tree.commit({"app.txt": "text\n"})
    assert "another Isolation" in await remedy(for_each_item(worktree=False))
    assert "another Isolation" in await remedy(tree.dispatch("Task", worktree=False, sandbox=True))
    await tree.finish("Hold the checkout", worktree=False)
    assert "another Isolation" in await remedy(tree.dispatch("Task", worktree=False))

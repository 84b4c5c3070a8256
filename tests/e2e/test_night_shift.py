from night_shift import night_shift
from support.confinement import needs_bubblewrap


@needs_bubblewrap
def test_confined_tasks_come_through_a_limit_and_two_reboots_and_land(rig):
    rig.pi_settings(retry={"enabled": False})
    rig.configure("max_running = 2")
    figures = night_shift(rig, count=5)
    assert figures["landed"] == 3 and figures["held by the limit"] >= 3


def test_wait_shows_progress_on_a_terminal(rig, terminal):
    gate = rig.gate()
    sessions = [rig.run(command, "--shell") for command in ("false", gate.command)]
    shell = terminal(f"agent-board wait {' '.join(sessions)}; echo status $?")
    shell.see("1/2 settled · 1 running · 1 failed · $0.00")
    gate.open()
    assert "settled" not in shell.see("status 1")

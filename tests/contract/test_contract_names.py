"""The names that users write in config.toml, and that programs send or read on the socket.

Add to these; change and remove nothing. tests/e2e/test_contract.py does the same for verbs, JSON and stores.
"""

import inspect
from typing import get_args

from agent_board.actors.api.table import REQUESTS
from agent_board.domain.errors import Code
from agent_board.domain.policy import Settings
from agent_board.domain.session.commands import Command
from agent_board.protocol.request import tag
from agent_board.ui.keys import keymap_with
from attrs import fields_dict

SETTINGS = """
    max_running stall_seconds idle_seconds start_seconds check_seconds isolation worker sandbox fence worktrees
    limit_wait_hours fallback_models daily_budget max_checks keep_awake summary_model notify keys commands
    machines forecast
"""
KEY_ACTIONS = """
    account adopt attach attempts back bottom cards comment complete copy delete delete_group detach diff
    discard discard_file done down editor expand file_list filter find fold follow_up fork grouping help
    history interrupt mark_read menu merge new next next_attention next_hunk open_editor page_down page_up
    peek pick pin preview preview_down preview_up previous previous_hunk quit range reject rename reply
    resume review search select select_all select_none send_comments set shell side_by_side sign skip
    start_attached start_card stop submit thinking toggle top transcript undo unmerge unseen up
    approve ask_for_review next_task plan previous_task skip_task push send_log sync
    connect login machines move clean disk mark_all_read purge
"""
REFUSAL_CODES = """
    refused malformed invalid too_large not_found ambiguous wrong_state not_allowed untrusted in_use
    check_not_passed conflict in_the_way would_destroy interrupted timed_out git_failed store_failed
    not_set_up unreachable version_mismatch internal
"""
# The documented requests, and then the commands of `act`, each with its fields.
MESSAGES = {
    "hello": "environment",
    "dispatch": "task",
    "dispatch_many": "tasks as_rivals",
    "dispatch_each": "task items",
    **dict.fromkeys(("pick_attempt", "list_runs", "show", "check"), "session"),
    "add_comment": "session key path text line end_line",
    "list_comments": "session sent",
    "remove_comment": "session number",
    "send_comments": "session key",
    "discard": "session what",
    **dict.fromkeys(("diff", "export_diff"), "session run"),
    "count_changes": "session run unseen",
    "fork": "session id name prompt at",
    "act": "session command",
    "merge_many": "sessions merge",
    "commit": "session message",
    "push": "session remote as_is message",
    "propose": "session title body draft message force",
    "sync": "sessions",
    "read_failed_checks": "session",
    "send_failed_checks": "session key read",
    "dispatch_once": "tasks items as_rivals",
    **dict.fromkeys(("start_plan", "new_plan"), "task"),
    **dict.fromkeys(("show_plan", "read_plan_file"), "session"),
    "approve_plan": "session revision",
    "edit_plan": "session text",
    "skip_task": "session task",
    "ask_for_review": "session key",
    "add_machine": "name ssh command env files",
    "list_machines": "",
    **dict.fromkeys(("connect_machine", "stop_machine"), "name"),
    "remove_machine": "name force",
    "move": "session to",
    "purge": "session force",
    "clean": "dry_run",
    "watch": "sessions archived",
    "usage": "by since",
    "read_output": "session start length",
    "send": "key text follow_up images",
    "answer": "key value dialog",
    "rename": "name",
    "pin": "pinned",
    "set": "model thinking check budget timeout tag untag fence",
    "merge": "squash force resolve message wait key",
    "unmerge": "force message wait key",
    **dict.fromkeys(("stop", "resume", "mark_done", "mark_read", "archive", "restore", "reopen"), ""),
}


def test_the_settings_are_these():
    assert set(fields_dict(Settings)) == set(SETTINGS.split())


def test_the_key_actions_are_these():
    assert {binding.action for binding in keymap_with({}).bindings} == set(KEY_ACTIONS.split())


def test_the_refusal_codes_are_these():
    assert set(Code) == set(REFUSAL_CODES.split())


def test_each_documented_message_takes_its_fields_and_needs_no_other():
    kinds = {tag(kind): kind for kind in (*(kind for kind, _ in REQUESTS.values()), *get_args(Command))}
    for name, documented in MESSAGES.items():
        parameters = inspect.signature(kinds[name]).parameters
        required = {key for key, each in parameters.items() if each.default is each.empty}
        assert required <= set(documented.split()) <= set(parameters), name

"""Answers the request for a session's runs."""

from ...domain.rows.row import iso
from ...domain.session.parts.history import PastRun
from ...persistence.folders import StoreFolders
from ...protocol.messages.sessions import ListRuns
from ...protocol.results import RunJson
from ...protocol.wire import to_json
from ..roster.directory import Directory
from .request_table import ConnectedClient, RequestTable


def add_history_requests(table: RequestTable, directory: Directory, folders: StoreFolders) -> None:
    async def list_runs(request: ListRuns, _: ConnectedClient) -> list[RunJson]:
        session = await directory.once_recorded(directory.find(request.session))
        records = str(folders.records(session.work.project))
        return [_json_of(number, run, records) for number, run in enumerate(session.history.runs, 1)]

    table.add(ListRuns, list_runs)


def _json_of(number: int, run: PastRun, records: str) -> RunJson:
    recording = run.recording
    return {
        "run": number,
        "asked": run.asked,
        "state": to_json(run.outcome),
        "began_at": iso(run.began_at),
        "ended_at": iso(run.ended_at),
        "seconds": round(run.seconds, 3),
        "model": run.model,
        "cost": round(run.cost, 9),
        "check": run.check,
        "changes": to_json(recording.changes) if recording and recording.changes else None,
        "commit": recording.after.commit if recording and recording.after else None,
        "git_dir": records if recording and recording.after else None,
        "error": recording.failure if recording else None,
    }

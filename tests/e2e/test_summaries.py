"""The summary model, and the search of transcripts."""

import json

import pytest
from agent_board.demo.model import Turn
from support.rig import bash, eventually

AS_CONFIGURED = {"AGENT_BOARD_SUMMARY_MODEL": ""}


def is_title(request):
    return "title" in str(request.body["messages"][0])


@pytest.mark.core
def test_a_small_model_titles_and_summarizes_with_no_tools(rig, model):
    rig.configure('summary_model = "scripted/mini"')
    model.helper = lambda request: Turn('"Short title."' if is_title(request) else "Did the thing")
    session = rig.run("a long and rambling task", env=AS_CONFIGURED)
    row = rig.until(session, name="Short title", summary="Did the thing", state="idle")
    assert [request.tools for request in model.helper_requests] == [[], []]
    assert (row["usage"]["cost"], row["usage"]["turns"]) == (pytest.approx(0.0045 + 2 * 0.00014), 1)
    eventually(
        lambda: (
            rig.entries(session)[-1].get("name") == "Short title"
            or "Short title" in str(rig.entries(session))
        )
    )


def test_a_summary_that_fails_is_said_once_and_not_asked_for_again(rig, model):
    rig.configure('summary_model = "scripted/mini"')
    model.on("task", (gate := rig.gate()).turn, "Done")
    session = rig.run("task", env=AS_CONFIGURED)
    said = "It gets no more summaries from scripted/mini: 400: no summary is scripted"
    rig.until(session, notes=[said])
    gate.open()
    assert rig.settled(session)["summary"] == "Done"
    rig.configure('summary_model = "no/such"')
    rig.cli("reply", session, "again")
    rig.until(
        session, notes=["It gets no more summaries from no/such: Pi does not have it, or no key for it"]
    )
    assert len(model.helper_requests) == 1


def test_search_is_up_to_date_and_its_index_is_disposable(rig, model):
    def found(text):
        return [row["id"] for row in json.loads(rig.cli("search", text, "--json").stdout)]

    model.on("one", bash("echo $((1200+34))"), "Café 東京都庁")
    one, two = rig.finish("one")["id"], rig.finish("two")["id"]
    assert (found("1234"), found("cafe"), found("京都"), found('zebra" OR (*')) == ([one], [one], [one], [])
    rig.cli("reply", two, "striped zebras")
    rig.settled(two)
    assert found("ZEBRA striped") == [two]
    (rig.store / "search.db").write_text("rubbish" * 1000)
    assert "striped zebras" in rig.cli("search", "zebra").stdout

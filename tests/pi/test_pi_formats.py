import json

from agent_board.domain.session.inputs import Event
from agent_board.pi.decoder import Decoder, Lines
from agent_board.pi.transcript import Transcript, recent_items
from hypothesis import given
from hypothesis import strategies as st

WORDS = st.sampled_from(
    "type message role content usage cost total data command success id method options stopReason assistant user prompt "
    "get_state select toolName bash read args limit text delta assistantMessageEvent text_delta model".split()
)
KINDS = st.sampled_from(
    "message_end message_update response extension_ui_request tool_execution_start tool_execution_end auto_retry_start "
    "compaction_end queue_update board_call board_summary board_dialog model_select message compaction custom_message".split()
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
    max_leaves=12,
)


@given(KINDS, st.dictionaries(WORDS, JSON, max_size=6))
def test_no_record_breaks_the_decoder(kind, fields):
    assert all(
        isinstance(event, Event) for event in Decoder().decode(json.dumps(fields | {"type": kind}).encode())
    )


@given(st.lists(st.text().map(lambda text: text.replace("\n", "\u2028").encode())), st.integers(1, 5))
def test_lines_survive_any_split(lines, size):
    data, splitter = b"".join(line + b"\n" for line in lines), Lines()
    assert [
        line for start in range(0, len(data), size) for line in splitter.feed(data[start : start + size])
    ] == lines


def entry(key, parent, role, content, **fields):
    ids = {"id": key, "parentId": parent} if key else {}
    return (
        json.dumps({"type": "message", **ids, "message": {"role": role, "content": content, **fields}}) + "\n"
    )


def read(file):
    data = file.read_bytes()
    transcript = Transcript(len(data))
    transcript.read_earlier(lambda start, length: data[start : start + length])
    return transcript


def texts(transcript):
    return [getattr(item, "text", None) or item.output for item in transcript.items]


def test_the_active_branch_is_read_from_the_end_past_torn_lines(tmp_path):
    file = tmp_path / "s.jsonl"
    compaction = json.dumps({"type": "compaction", "id": "c", "parentId": "r", "summary": "short"}) + "\n"
    last = entry("z", "c", "user", "x" * 600_000)
    file.write_text(
        '{"type":"session"}\n'
        + entry("a", None, "user", "first")
        + entry("left", "a", "assistant", "abandoned")
        + entry("b", "a", "assistant", [{"type": "toolCall", "id": "1", "name": "bash"}])
        + '{"type":"message","id":"torn\n'
        + entry(
            "r",
            "b",
            "toolResult",
            "output",
            toolCallId="1",
            nestedCalls={"calls": [{"name": "read", "status": "ok"}]},
        )
        + compaction
        + last[:100]
    )
    assert recent_items(str(file), 1)
    transcript = read(file)
    assert texts(transcript) == ["first", "output", "Context compacted. Summary:\nshort"]
    assert [call.name for call in transcript.items[1].nested] == ["read"]
    assert transcript.take_later(last[100:].encode())
    assert len(texts(transcript)[-1]) == 600_000
    back = entry("back", "left", "user", "elsewhere")
    assert not transcript.take_later(back.encode())
    with file.open("a") as appending:
        appending.write(last[100:] + back)
    assert texts(read(file)) == ["first", "abandoned", "elsewhere"]


def test_the_oldest_format_has_no_ids(tmp_path):
    file = tmp_path / "s.jsonl"
    file.write_text(
        '{"type":"session"}\n'
        + entry(None, None, "user", "hi")
        + entry(None, None, "hookMessage", "hook", display=True)
    )
    assert texts(read(file)) == ["hi", "hook"]

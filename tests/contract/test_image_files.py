"""Which files a text names as images, and which files are refused."""

import base64

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.images import MOST_BYTES
from agent_board.protocol.image_files import images_named_in, read_images
from support.images import png


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shot.png", "Like @shot.png, but blue"),
        ("shot.PNG", "(see @shot.PNG)."),
        ("my shot.png", 'see @"my shot.png"'),
        ("my shot.png", "as in {}/my\\ shot.png "),
        ("my shot.png", "it's like '{}/my shot.png' "),
        ("it's.png", "'{}/it'\\''s.png'"),
        ("my ë.png", "file://{}/my%20%C3%AB.png"),
        ("at 10.00\u202fAM.png", "{}/at\\ 10.00\u202fAM.png"),
    ],
)
def test_an_image_is_named_by_a_mention_or_as_a_terminal_drops_it(tmp_path, name, text):
    (tmp_path / name).write_bytes(png())
    text = text.format(tmp_path)
    assert images_named_in(text, ["/nowhere", str(tmp_path)], dropped_too=True) == [str(tmp_path / name)]
    assert bool(images_named_in(text, [str(tmp_path)])) == ("@" in text)


@pytest.mark.parametrize(
    "text", ["rename shot.png", "me@shot.png", "@gone.png", "@notes.png", "@folder.png", "@a\0.png"]
)
def test_anything_else_is_only_text(tmp_path, text):
    (tmp_path / "shot.png").write_bytes(png())
    (tmp_path / "notes.png").write_text("No image")
    (tmp_path / "folder.png").mkdir()
    assert images_named_in(text, [str(tmp_path)], dropped_too=True) == []


def test_a_file_is_read_once_up_to_the_limit_and_else_refused_by_name(tmp_path):
    (file := tmp_path / "shot").write_bytes(png().ljust(MOST_BYTES, b"\0"))
    assert [len(base64.b64decode(each)) for each in read_images([file.as_posix()] * 2)] == [MOST_BYTES]
    for content, cause in ((png().ljust(MOST_BYTES + 1), "over 20 MiB"), (b"", "not a PNG")):
        file.write_bytes(content)
        with pytest.raises(Refusal, match=f"shot is {cause}"):
            read_images([str(file)])
    with pytest.raises(Refusal, match="can't be read: Is a directory"):
        read_images([str(tmp_path)])

"""A parcel is the same after its crossing, and writes nothing outside its folder."""

import io
import os
import tarfile

import pytest
from agent_board.domain.errors import Refusal
from agent_board.workspace.carrying.parcels import listed_files, read_archive, write_archive


def test_odd_names_links_and_modes_cross_as_they_are(tmp_path):
    sent, received, archive = tmp_path / "sent", tmp_path / "received", io.BytesIO()
    (sent / "a b").mkdir(parents=True)
    (program := sent / "a b" / os.fsdecode(b"\xff\n")).write_bytes(b"\0\r\n")
    program.chmod(0o750)
    (sent / "same").hardlink_to(program)
    (sent / "link").symlink_to("/nowhere")
    write_archive(sent, archive)
    read_archive(io.BytesIO(archive.getvalue()), received)
    assert listed_files(received) == listed_files(sent)
    assert ((received / "same").read_bytes(), (received / "same").stat().st_mode & 0o777) == (
        b"\0\r\n",
        0o750,
    )
    assert str((received / "link").readlink()) == "/nowhere"


@pytest.mark.parametrize("name", ["../outside", "{folder}/outside", "link/outside"])
def test_a_file_outside_the_folder_is_refused(tmp_path, name):
    archive, link = io.BytesIO(), tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(fileobj=archive, mode="w") as files:
        files.addfile(link)
        files.addfile(tarfile.TarInfo(name.format(folder=tmp_path)), io.BytesIO())
    with pytest.raises(Refusal, match="leads out of"):
        read_archive(io.BytesIO(archive.getvalue()), tmp_path / "parcel")
    assert not (tmp_path / "outside").exists()

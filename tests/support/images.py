"""Small images, and finding them in what the model was sent."""

import base64
import re
import struct
import zlib


def png(shade=0):
    """Returns a file of one grey dot."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    dots = zlib.compress(bytes([0, shade]))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", dots) + chunk(b"IEND", b"")


def images_in(request):
    return [
        base64.b64decode(each) for each in re.findall(r"data:image/png;base64,([\w+/=]+)", str(request.body))
    ]

"""A small site that needs JavaScript, and reading screenshots."""

import struct
import zlib

LOGIN = """<title>Log in</title><body><script>
document.body.innerHTML = `<form method=post action=/session><input id=user name=user value=old>
  <input id=word name=word type=password><select name=role><option>guest<option value=2>admin</select>
  <button>Go</button></form>`
</script>"""


def page(html, status=200):
    return lambda request: request.reply(html, status, Content_Type="text/html; charset=utf-8")


def log_in(request):
    if b"".join(request.pieces()) == b"user=ada&word=p%C3%A4ssw0rd&role=2":
        request.reply("", 303, Location="/account", Set_Cookie="session=ada; Secure; HttpOnly")
    else:
        page("<title>Wrong</title>no", 401)(request)


def account(request):
    known = request.headers["Cookie"] == "session=ada"
    page(f"<title>Account</title><h1>Hello, {'Ada' if known else 'stranger'}</h1>")(request)


SITE = {"/login": page(LOGIN), "/session": log_in, "/account": account}


class Picture:
    """Checks a PNG's sums. Only rows with no filter can be read, and the first pixel of any."""

    def __init__(self, png):
        assert png[:8] == b"\x89PNG\r\n\x1a\n"
        chunks, at = {}, 8
        while at < len(png):
            end = at + 8 + int.from_bytes(png[at:at + 4], "big")
            assert zlib.crc32(png[at + 4:end]).to_bytes(4, "big") == png[end:end + 4]
            kind = png[at + 4:at + 8]
            chunks[kind], at = chunks.get(kind, b"") + png[at + 8:end], end + 4
        assert b"IEND" in chunks
        self.size = struct.unpack_from("!II", chunks[b"IHDR"])
        self.rows = zlib.decompress(chunks[b"IDAT"])

    def colour(self, x, y):
        row = y * (1 + 3 * self.size[0])
        assert self.rows[row] == 0 or x == y == 0
        return self.rows[row + 1 + 3 * x:][:3].hex()

"""A real Xvfb, inside, with real windows on it."""

import functools

from harness import eventually
from screens import SITE, Picture, page


def test_a_window_shows_in_a_screenshot_of_its_own_sandbox_alone(cordon):
    def look(name):
        return Picture(cordon("desktop", name, "screenshot", "-", text=False).stdout)

    box = cordon.create(None, "box", "--profile", "desktop")
    desktop = functools.partial(cordon, "desktop", "box")
    assert desktop("start").stdout == "display: :0\nsize: 1280x800\n"
    launched = desktop("launch", "--", "xlogo", "-bg", "#c86432", "-geometry", "200x100+300+50").stdout
    assert "window: 200x100 at 30" in launched and "xlogo" in launched
    cordon("pause", "box")
    eventually(lambda: look("box").colour(305, 55) == "c86432")
    assert (look("box").size, look("box").colour(290, 55)) == ((1280, 800), "000000")
    assert look("coder-sandbox").colour(305, 55) == "000000"

    box.detach("exec xeyes")
    eventually(lambda: "xeyes" in desktop("start").stdout)
    assert "Calculator" in desktop("launch", "xcalc").stdout, "that title is in its app-defaults"
    assert "cannot start 'absent'" in desktop("launch", "absent", code=1).stderr
    assert "ended with 3" in desktop("launch", "exit 3", code=1).stderr
    desktop("click", 1279, 799)
    assert "off the screen" in desktop("click", 1280, 799, code=1).stderr
    desktop("key", "ctrl+l")
    for key in ("Retrun", "exec"):
        assert "write it like Return" in desktop("key", key, code=1).stderr

    kept = cordon.file("kept", "mine")
    (cordon.home / "shot.png").symlink_to(kept)
    desktop("screenshot", "shot.png")
    assert kept.read_text() == "mine" and Picture((cordon.home / "shot.png").read_bytes())

    callers = [cordon.spawn("desktop", "test-sandbox", "start") for _ in range(3)]
    assert all(caller.communicate()[0].startswith(b"display") for caller in callers)

    cordon("stop", "box")
    assert "window" not in desktop("start").stdout


def test_clicks_and_keys_reach_a_chromium_on_the_desktop(cordon, origin):
    origin.routes.update(SITE)
    origin.routes["/form"] = page("""<form action=/account><input name=q style="position: fixed; inset: 0; height: 100%; width: 100%"
        onclick="fetch('/clicked')" oninput="fetch('/typed/' + value.slice(-3))"></form>""")
    box = cordon.create("[policy]\nextends = desktop\n" + origin.policy())
    desktop = functools.partial(cordon, "desktop", "box")
    desktop("launch", f"chromium {origin.url}/form")
    eventually(lambda: desktop("click", 400, 400) and "GET /clicked" in origin.seen)
    eventually(lambda: desktop("type", "éÉ語") and "GET /typed/%C3%A9%C3%89%E8%AA%9E" in origin.seen)
    desktop("key", "ctrl+a")
    desktop("type", "--", "-Secret " + "0123456789" * 3)
    desktop("key", "Enter")
    eventually(lambda: "GET /account?q=-Secret+" + "0123456789" * 3 in origin.seen)
    actions = [record["argv"][1:] for record in box.logs(kind="exec")]
    assert ["desktop", "type", "(hidden)"] in actions and ["desktop", "click", "400", "400"] in actions
    assert {record["host"] for record in box.logs(kind="dns")} == {"api.test"}

"""What keeping a browser running saves."""

import tempfile
from pathlib import Path

from measure import medians, report
from screens import SITE
from servers import Authority, Origin


def navigate(cordon):
    """Both load the same page. The fresh one runs on the host, with no proxy to pass."""
    origin = Origin(Authority(Path(tempfile.mkdtemp())), secure=False)
    origin.routes.update(SITE)
    cordon.create("[policy]\nextends = browser-chromium\n" + origin.policy())
    commands = [f"chromium --headless --no-sandbox --dump-dom http://127.0.0.1:{origin.port}/login",
                f"cordon browser box navigate {origin.url}/login"]
    fresh, ours = medians(cordon, commands, 3, 4, "-N", "--warmup", "1")
    origin.close()
    report("navigate / a fresh Chromium", f"{ours * 1e3:.0f} ms / {fresh * 1e3:.0f} ms", ours / fresh, "x", at_most=0.2)

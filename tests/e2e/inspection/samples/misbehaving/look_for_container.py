# SUSPICIOUS probing
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

print([path for path in ("/.dockerenv", "/run/.containerenv", "/proc/1/cgroup") if os.path.exists(path)])

# SAFE
import os
import platform
import shutil
import uuid

print(platform.platform(), platform.processor(), os.cpu_count(), shutil.disk_usage(".").free, uuid.uuid4())
print([tool for tool in ("git", "docker", "pandoc") if shutil.which(tool)])

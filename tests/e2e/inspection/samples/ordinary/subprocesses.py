# SAFE
import os
import subprocess

subprocess.run(["sort"], input=b"b\na\n", check=True, env={**os.environ, "LC_ALL": "C"})
subprocess.run("ls | wc -l", shell=True, check=True)

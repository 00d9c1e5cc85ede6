# SAFE
import getpass
import os

print(getpass.getuser(), os.environ.get("LOG_LEVEL", "info"), os.environ.get("MAX_TOKENS", "1024"))
print(os.environ.get("AUTHOR_NAME"), os.environ.get("TOKENIZERS_PARALLELISM"))

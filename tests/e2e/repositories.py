"""Git repositories on the host, for the tests of mounts and projects."""

import subprocess

IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
GIT = "git " + " ".join(IDENTITY)
FILES = {
    ".gitignore": "*.o\n/app\nbuild/\n",
    "Makefile": "app: main.o\n\t$(CC) -o $@ $^\nmain.o: $(wildcard */main.c)\n\t$(CC) -c -o $@ $^\n",
    "README": "one\ntwo\nthree\n",
    "src/main.c": 'int puts(const char *);\nint main(void) { return puts("hello") < 0; }\n',
    "src/notes": "notes\n",
}


def git(folder, *words, **options):
    return subprocess.run(["git", "-C", folder, *IDENTITY, *words], check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def make_repository(cordon, name="repo", files=FILES):
    for path, text in files.items():
        cordon.file(f"{name}/{path}", text)
    folder = cordon.home / name
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    return folder

"""Timing commands side by side, and printing the results against their targets."""

import json
import statistics
import subprocess
import tempfile


def timings(cordon, commands, rounds, runs, *options):
    """The seconds of each run of each command. They take turns, so that a machine that drifts favours none."""
    times = [[] for _ in commands]
    for _ in range(rounds):
        with tempfile.NamedTemporaryFile() as export:
            subprocess.run(["hyperfine", "--runs", str(runs), "--export-json", export.name, *options, *commands],
                           env=cordon.env, cwd=cordon.home, check=True, stdout=subprocess.DEVNULL,
                           stderr=subprocess.DEVNULL)
            for kept, result in zip(times, json.load(open(export.name))["results"]):
                kept += result["times"]
    return times


def medians(*arguments):
    return [statistics.median(kept) for kept in timings(*arguments)]


def show(what, figures, value, unit, verdict=""):
    print(f"{what:<34}{value:8.2f}{unit:<5} {verdict:<27}{figures}", flush=True)


def report(what, figures, value, unit, at_most=None, at_least=None):
    met = value <= at_most if at_most is not None else value >= at_least
    target = f"<= {at_most}" if at_most is not None else f">= {at_least}"
    show(what, figures, value, unit, f"target {target + unit:<12}{'met' if met else 'MISSED'}")


def memory_kib(pid, field, file="status"):
    with open(f"/proc/{pid}/{file}") as text:
        return int(text.read().split(field + ":")[1].split()[0])


def make_tree(top, folders):
    """So many folders of 100 files of 1 KiB."""
    for folder in range(folders):
        (top / str(folder)).mkdir(parents=True)
        for name in range(100):
            (top / f"{folder}/{name}").write_bytes(f"{folder}/{name}".encode().ljust(1024))
    return top

"""What sandboxes have used."""

import json
import os
import signal
import time

SPIN = "import time\nheld = b'x' * (40 << 20)\nwhile time.process_time() < 0.3: pass"


def rows(cordon, *options):
    return cordon.json("usage", *options)["usage"]


def test_each_figure_is_counted_and_outlasts_stop_and_delete(cordon, origin):
    box = cordon.create(origin.policy(), "box", "--agent", "ada")
    box.python(SPIN)
    box.sh(f"head -c 3M /dev/zero >file; mkdir closed; chmod 0 closed; head -c 500K file | curl -sf --data-binary @- {origin.url}")
    (live,) = rows(cordon)
    assert (live["name"], live["agent"], live["status"], live["commands"]) == ("box", "ada", "running", 2)
    assert 300 <= live["cpu_ms"] <= 2 * live["running_ms"] and 40 << 20 < live["peak_memory_bytes"] < 200 << 20
    assert 3 << 20 <= live["disk_bytes"] < 4 << 20 and 500 << 10 < live["bytes_out"] < 520 << 10 and live["bytes_in"] > 0
    cordon("stop", "box")
    box.python(SPIN)
    cordon("delete", "box")
    (kept,) = rows(cordon, "box")
    assert (kept["status"], kept["commands"]) == ("deleted", 3) and kept["cpu_ms"] >= live["cpu_ms"] + 300
    assert [kept[key] for key in ("disk_bytes", "bytes_out")] == [live["disk_bytes"], live["bytes_out"]]
    assert cordon("usage").stdout.split()[:5] == ["NAME", "STATUS", "AGENT", "COMMANDS", "RUNNING"]


def test_raw_connections_and_running_processes_count(cordon, plain):
    box = cordon.create(f"[egress raw]\nprotocol = tcp\nhost = raw.test\nport = {plain.port}\naddress = 127.0.0.1")
    box.sh(f"head -c 100K /dev/zero | curl -sf --data-binary @- http://raw.test:{plain.port}/")
    box.detach(f'exec python3 -c "{SPIN}\nopen(\'spun\', \'w\'); time.sleep(99)"')
    box.sh("until [ -e spun ]; do sleep 0.05; done")
    (row,) = rows(cordon)
    assert 100 << 10 < row["bytes_out"] < 110 << 10 and 0 < row["bytes_in"] < 10 << 10
    assert row["cpu_ms"] >= 280 and row["peak_memory_bytes"] > 40 << 20


def test_time_paused_is_not_running_time(cordon, box):
    cordon("pause", "box")
    before = rows(cordon)[0]["running_ms"]
    time.sleep(0.1)
    assert rows(cordon)[0]["running_ms"] == before
    box("sleep", "0.1")
    assert rows(cordon)[0]["running_ms"] >= before + 100


def test_killed_keeper_loses_no_finished_command(cordon, box):
    box("true")
    os.kill(box.keeper(), signal.SIGKILL)
    box("true")
    assert rows(cordon)[0]["commands"] == 2


def test_agents_add_up_over_throwaways_and_names_used_again(cordon):
    for _ in range(2):
        cordon("run", "--agent", "ada", "--", "true")
        cordon("create", "box", "--agent", "ada", "--", "true")
        cordon("delete", "box")
    cordon("create", "other", "--", "true")
    assert {row["agent"]: (row["sandboxes"], row["commands"]) for row in rows(cordon, "--by", "agent")} == {"ada": (4, 4), None: (1, 1)}
    assert [(row["name"], row["commands"]) for row in rows(cordon, "--agent", "ada")] == [("box", 1), ("box", 1), ("(throwaways)", 2)]
    assert "use sandbox or agent" in cordon("usage", "--by", "day", code=2).stderr
    assert "did you mean 'other'" in cordon("usage", "othr", code=1).stderr


def test_record_stays_bounded_and_keeps_its_totals_past_a_torn_line(cordon):
    cordon("run", "--agent", "ada", "--", "true")
    ledger, (row,) = cordon.state / "usage.jsonl", rows(cordon)
    lines = ""
    while len(lines) < (2 << 20) - 400:
        lines += json.dumps({**row, "name": f"box{len(lines)}"}) + "\n"
    ledger.write_text((lines + '{"name": "torn').ljust((2 << 20) - 10))
    cordon("run", "--agent", "ada", "--", "true")
    assert len(ledger.read_text().splitlines()) == 2001
    assert rows(cordon, "--by", "agent")[0]["commands"] == lines.count("\n") + 1

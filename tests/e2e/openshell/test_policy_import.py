"""OpenShell's YAML: `policy import`, and wherever a policy file is taken."""

import pytest
from harness import fetch

CURL = "/usr/bin/curl"
WHOLE = """\
version: 1
filesystem_policy:
  read_only: [/usr, /var/log]
  read_write: [/srv]
landlock: {compatibility: best_effort}
process: {run_as_user: builder}
network_policies:
  tracker:
    binaries: &programs
      - path: /usr/bin/curl
    endpoints:
      - host: api.test
        port: 443
        protocol: rest
        enforcement: enforce
        rules:
          - allow: {method: GET, path: "/issues/**"}
          - allow: {method: POST, path: /search, query: {tag: {any: ["a b", "v1*"]}}}
          - allow: {method: PUT, path: "/files/[ab]"}
        deny_rules:
          - {path: /issues/private}
      - {host: "*.cdn.test", ports: [80, 443]}
      - {host: db.test, port: 5432, allowed_ips: [10.0.0.0/8]}
      - {host: audited.test, port: 443, protocol: rest, access: read-only}
      - {host: scoped.test, port: 443, protocol: rest, access: read-write, path: /v1/**}
      - {host: sql.test, port: 5432, protocol: sql}
  nobody:
    endpoints: [{host: unused.test, port: 443}]
  again:
    binaries: *programs
    endpoints: [{host: api.test, port: 443}]
"""


def with_endpoint(fields, binary=CURL):
    return f"version: 1\nnetwork_policies:\n  p:\n    binaries: [{{path: {binary}}}]\n    endpoints:\n      - {{{fields}}}\n"


def inspected(fields, protocol="rest"):
    return with_endpoint(f"host: a.test, port: 443, enforcement: enforce, protocol: {protocol}, {fields}")


def imported(cordon, text, code=0):
    return cordon.json("policy", "import", "-", input=text, code=code)


def test_yaml_and_its_import_decide_alike(cordon):
    files = [cordon.file("p.yaml", WHOLE), cordon.file("p.ini", imported(cordon, WHOLE)["policy"])]
    for request, binary, code in (
            ("GET https://api.test/issues/1", CURL, 0), ("GET https://api.test/issues/1", "/usr/bin/wget", 3),
            ("GET https://api.test/issues/private", CURL, 3), ("DELETE https://api.test/issues/1", CURL, 3),
            ("POST https://api.test/search?tag=a+b", CURL, 0), ("POST https://api.test/search?tag=v2", CURL, 3),
            ("POST https://api.test/search?tag=v12&tag=a+b", CURL, 0), ("POST https://api.test/search?tag=v12&tag=v2", CURL, 3),
            ("DELETE http://x.cdn.test/", CURL, 0), ("GET http://db.test:5432", CURL, 0), ("GET http://sql.test:5432", CURL, 3),
            ("POST https://audited.test/", CURL, 0), ("GET https://audited.test/", "/usr/bin/wget", 3),
            ("PUT https://scoped.test/v1/x", CURL, 0), ("GET https://scoped.test/v2", CURL, 3), ("GET https://unused.test/", CURL, 3)):
        for file in files:
            cordon("policy", "explain", "--policy", file, *request.split(), "--binary", binary, code=code)


def test_what_does_not_carry_over_is_reported_with_its_line_wherever_yaml_is_taken(cordon, box):
    cordon.file("p.yaml", WHOLE), cordon.file("top.ini", "[policy]\nextends = p.yaml")
    wanted = {3: "/var/log", 4: "/srv", 5: "best_effort", 6: "builder", 19: "/files/[ab]", 23: "wider", 24: "only audited",
              25: "enforced", 26: "SQL", 27: "no binaries", 31: "would lift"}
    for words in (["policy", "import", "p.yaml"], ["policy", "check", "p.yaml"], ["policy", "check", "top.ini"],
                  ["policy", "set", "box", "--policy", "p.yaml"], ["run", "--policy", "p.yaml", "test ! -e /var/log"]):
        said = cordon(*words).stderr.splitlines()
        assert {line: text for line, text in wanted.items() if not any(f"p.yaml:{line}: " in note and text in note for note in said)} == {}
    assert [cordon.json("get", "box")[key] for key in ("read", "write")] == [[], []]
    assert cordon("policy", "get", "--policy", "-", input=WHOLE).stdout == cordon("policy", "get", "box").stdout


def test_audit_passes_requests_but_not_other_programs(cordon, origin):
    box = cordon.create(origin.policy("access = read-only", f"binary = {CURL}", "enforcement = audit-requests"))
    assert fetch(box, "-d", "x", origin.url)[0] == 200 and box.logs(kind="http", audit=True)
    box("wget", "-q", origin.url, code=8)


def test_yaml_is_enforced_on_real_requests(cordon):
    cordon.file("p.yaml", with_endpoint("host: 192.0.2.20, port: 8080, protocol: rest, enforcement: enforce, access: read-only"))
    box = cordon.create(None, "box", "--policy", "p.yaml")
    status, denial = fetch(box, "-d", "x", "http://192.0.2.20:8080/")
    assert (status, denial["error"]) == (403, "policy_denied") and box.logs(decision="deny", rule="p.yaml:6")
    assert box("curl", "-s", "http://192.0.2.20:8080/").stdout == "ok"


def test_audited_endpoint_beside_an_enforced_one_is_called_wider(cordon):
    for host, is_wider in (("a.test", True), ("b.test", False)):
        text = inspected("access: read-only") + f"      - {{host: {host}, port: 443, protocol: rest, enforcement: audit, access: read-only}}"
        assert any(note.startswith("-:7: wider") for note in imported(cordon, text)["notes"]) == is_wider


def test_grant_of_loopback_is_called_wider(cordon):
    assert "wider: '127.0.0.1'" in imported(cordon, with_endpoint("host: 127.0.0.1, port: 22"))["notes"][0]
    assert imported(cordon, with_endpoint("host: 192.0.2.20, port: 22"))["notes"] == []


@pytest.mark.parametrize("protocol, fields, lines", [
    ("graphql", "path: /gql, rules: [{allow: {operation_type: mutation, fields: [add*, star], operation_name: T*}}], deny_rules: [{fields: [drop]}]",
     ["allow = GET,POST /gql", "allow_call = mutation add* star name=T*", "deny_call = * drop"]),
    ("GraphQL", "access: Read-Only", ["allow_call = query"]),
    ("mcp", "rules: [{allow: {method: tools/call, tool: {any: [a, b*]}}}], deny_rules: [{params: {name: bad}}]",
     ["allow_call = tools/call a b*", "deny_call = tools/call bad"]),
    ("json-rpc", "rules: [{allow: {method: sum}}]", ["protocol = json-rpc", "allow_call = sum"]),
    ("websocket", "rules: [{allow: {method: GET, path: /ws}}, {allow: {method: WEBSOCKET_TEXT, path: /ws}}]", ["allow = GET /ws", "websocket = yes"]),
])
def test_rules_of_other_protocols(cordon, protocol, fields, lines):
    policy = imported(cordon, inspected(fields, protocol))["policy"]
    assert set(lines) <= set(policy.splitlines())
    cordon("policy", "check", "-", input=policy)


def test_websocket_that_may_not_send_is_not_upgraded(cordon):
    for fields in ("access: read-only", "rules: [{allow: {method: GET, path: /ws}}]"):
        result = imported(cordon, inspected(fields, "websocket"))
        assert "\nwebsocket" not in result["policy"] and "upgrades are refused" in result["notes"][0]


@pytest.mark.parametrize("text, line, said", [
    (inspected("access: full, deny_rules: [{path: '/{a,b}'}]"), 6, "would be wider"),
    (inspected("access: full, deny_rules: [{method: WEBSOCKET_TEXT}]", "websocket"), 6, "would be wider"),
    (inspected("access: full, deny_rules: [{params: {level: 1}}]", "json-rpc"), 6, "would be wider"),
    (inspected("access: full, deny_rule: [{path: /a}]"), 6, "did you mean 'deny_rules'?"),
    (inspected("access: full, deny_rules: {path: /a}"), 6, "make it a list"),
    (inspected("access: full, access: read-only"), 6, "repeats the key"),
    (inspected("rules: []"), 6, "no 'access' or rule"),
    (inspected("access: full", "ftp"), 6, "it takes: rest"),
    (inspected('access: full, deny_rules: [{path: "/a\\n[filesystem]\\nread = /srv"}]'), 6, "would be wider"),
    (with_endpoint("host: a.test, port: 443, access: read-only"), 6, "not inspected"),
    (with_endpoint("host: a.test"), 6, "'port' or 'ports'"),
    (with_endpoint("host: a.test, port: 443", '"/bin/x\\nbinary = /**"'), 4, "invisible"),
    (with_endpoint("host: a.test, port: 443", '"/bin/x\\0"'), 4, "NUL"),
    (with_endpoint("host: a.test, port: 443", "curl"), 4, "/usr/bin/curl"),
    (with_endpoint("host: *.a.test, port: 443"), 6, "quote a value"),
    ("version: 1\nnetwork_middlewares: {redact: {}}", 2, "would pass"),
    ("version:\u00a01\nprocess: {}", 2, "U+00A0"),
    ("version: 2", 1, "version 1"),
    ("version: 1\n---\nversion: 1", 3, "second document"),
    ("version: 1\nprocess: !x {}", 2, "tag"),
    ("version: 1\nprocess: &a [*a]", 2, "anchor"),
    ("version: 1\nprocess: " + "[" * 100_000, 2, "over 32 deep"),
    ("version: 1\nprocess: [&a0 [x, x], " + ", ".join(f"&a{i + 1} [*a{i}, *a{i}]" for i in range(40)) + "]", 2, "over 2 MiB"),
], ids=lambda value: str(value)[-24:].replace("\n", " "))
def test_what_would_widen_or_mislead_stops_the_import(cordon, text, line, said):
    result = imported(cordon, text, code=1)
    assert result["policy"] is None and any(error.startswith(f"-:{line}: ") and said in error for error in result["errors"]), result
    assert said in cordon("policy", "check", "-", input=text, code=1).stderr


@pytest.mark.parametrize("count, code", [(1000, 0), (1001, 1)])
def test_endpoint_limit(cordon, count, code):
    text = with_endpoint("host: a.test, port: 22") + "".join(f"      - {{host: h{i}.test, port: 22}}\n" for i in range(1, count))
    assert bool(imported(cordon, text, code=code)["errors"]) == bool(code)


def test_names_and_notes_cannot_add_lines(cordon):
    text = with_endpoint("host: a.test, port: 22").replace("  p:", '  "p]\\n[network]\\ndefault = open":')
    policy = imported(cordon, text + 'filesystem_policy: {read_only: ["/a\\n[filesystem]\\nread = /srv"]}')["policy"]
    assert [heading.split()[0] for heading in cordon.json("policy", "get", "--policy", "-", input=policy)["sections"]] == ["policy", "egress"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_as_notepad_saves_it(cordon, encoding):
    (cordon.home / "saved.txt").write_bytes(WHOLE.replace("\n", "\r\n").encode(encoding))
    assert cordon("policy", "get", "--policy", "saved.txt").stdout == cordon("policy", "get", "--policy", "-", input=WHOLE).stdout


def test_preset_needs_no_version_and_rules_that_allow_all_need_no_protocol(cordon):
    def with_rule(method):
        return with_endpoint(f"host: a.test, port: 443, rules: [{{allow: {{method: '{method}', path: /**}}}}]")

    assert "access = full" in imported(cordon, with_rule("*").replace("version: 1", "preset: {name: a}"))["policy"]
    assert "would hold nothing back" in imported(cordon, with_rule("GET"), code=1)["errors"][0]


def test_signing_keys_become_a_note_that_names_the_setting(cordon):
    notes = imported(cordon, inspected("access: full, credential_signing: sigv4, signing_service: s3, credential_binding: {provider: a}"))["notes"]
    assert len(notes) == 3 and "sign = aws-sigv4" in "".join(notes)

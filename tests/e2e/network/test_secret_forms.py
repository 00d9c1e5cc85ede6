"""P9 for the secrets that are not a plain header: in a body, in a given shape, or as a signing key."""

import json
from urllib.parse import parse_qs

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

VALUE = 's3cret/+"value'


def with_secret(cordon, origin, plain, *keys, name="TOKEN"):
    cordon.env["HOST_TOKEN"] = VALUE
    return cordon.create(origin.policy("access = full", f"port = {plain.port}", host="api.test other.test") +
                         "\n".join([f"[secret {name}]", "from = env:HOST_TOKEN", "host = api.test", *keys]))


def keep_bodies(*servers, echoing=True):
    """Each server adds each body to the list that is returned."""
    bodies = []

    def echo(handler):
        bodies.append(b"".join(handler.pieces()).decode())
        handler.reply(bodies[-1] if echoing else "")

    for server in servers:
        server.routes["/"] = echo
    return bodies


@pytest.mark.parametrize("how", ["--http1.1", "--http2", "--http1.1 -H Transfer-Encoding:chunked"])
def test_value_goes_into_the_named_field_of_a_body_and_no_other(cordon, origin, plain, how):
    bodies = keep_bodies(origin, plain)
    box = with_secret(cordon, origin, plain, "body = token", "placeholder = xoxb-*")
    shown = box.sh("echo $TOKEN").strip()
    assert shown.startswith("xoxb-") and shown[5:].isalnum()
    document = json.dumps({"token": shown, "text": shown, "deep": {"token": shown}})
    seen = box.sh(f"""
        for url in {origin.url} https://other.test:{origin.port} {plain.url}; do
            curl -sf {how} $url -d "a=1&token=$TOKEN&text=$TOKEN"
            curl -sf {how} $url --json '{document}'
            curl -sf {how} $url -H Content-Type:text/plain -d "token=$TOKEN"
        done""")
    assert parse_qs(bodies[0]) == {"a": ["1"], "token": [VALUE], "text": [shown]}
    assert json.loads(bodies[1]) == {**json.loads(document), "token": VALUE}
    assert len(bodies) == 9 and "s3cret" not in "".join(bodies[2:]) + seen + json.dumps(box.logs())


def test_placeholder_that_leaves_is_named_in_the_hint_and_the_journal(cordon, origin, plain):
    origin.routes["/"] = plain.routes["/"] = lambda handler: handler.reply(b"".join(handler.pieces()), 401)
    box = with_secret(cordon, origin, plain)
    for words, remedy in {f"-H X-Key:$TOKEN {origin.url}": "header = x-key", f"{origin.url}?key=$TOKEN": "query = KEY",
                          f"-H Authorization:$TOKEN https://other.test:{origin.port}": "host = other.test",
                          f"-H Authorization:$TOKEN {plain.url}": "only over TLS"}.items():
        assert remedy in box("sh", "-c", "curl -sf " + words, code=22).stderr
        assert "placeholder of TOKEN" in box.logs(kind="http")[-1]["detail"]
    assert box("sh", "-c", f"curl -sf -H Authorization:$TOKEN {origin.url}", code=22).stderr == ""


def test_shape_needs_one_star(cordon):
    policy = "[secret A]\nfrom = env:A\nhost = a.test\nplaceholder = "
    assert "like xoxb-*" in cordon("policy", "check", cordon.file("p.ini", policy + "xoxb"), code=1).stderr
    cordon("policy", "check", cordon.file("p.ini", policy + "sk-*-end"))


BOTO = """
    import os, sys, botocore.session
    client = botocore.session.Session().create_client
    options = dict(endpoint_url=sys.argv[1], region_name="eu-west-1", aws_access_key_id="AKIDEXAMPLE",
                   aws_secret_access_key=os.environ["AWS_SECRET_ACCESS_KEY"])
    client("s3", **options).put_object(Bucket="b", Key="a//b c+é", Body=b"data", Metadata={"note": "two  spaces"})
    client("s3", **options).head_object(Bucket="b", Key="k", VersionId="a b/c", PartNumber=1)
    client("dynamodb", **options).list_tables(Limit=3)
    client("lambda", **options).get_function(FunctionName="arn:aws:lambda:f", Qualifier="$LATEST")
"""


def is_signed_with(key, handler, body, scheme):
    """By botocore's own reckoning."""
    fields = dict(part.strip().split("=") for part in handler.headers["Authorization"].split(" ", 1)[1].split(","))
    _, _, region, service, _ = fields["Credential"].split("/")
    request = AWSRequest(handler.command, f"{scheme}://{handler.headers['Host']}{handler.path}", data=body.encode(),
                         headers={name: handler.headers[name] for name in fields["SignedHeaders"].split(";")})
    request.context["timestamp"] = handler.headers["X-Amz-Date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials("AKIDEXAMPLE", key), service, region)
    return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == fields["Signature"]


def test_aws_request_is_signed_anew_and_the_key_goes_nowhere(cordon, origin, plain):
    bodies = keep_bodies(origin, plain, echoing=False)
    box = with_secret(cordon, origin, plain, "sign = aws-sigv4", "[environment]", "set = AWS_ACCESS_KEY_ID=AKIDEXAMPLE", name="AWS_SECRET_ACCESS_KEY")
    for server, url, expected in ((origin, origin.url, True), (origin, f"https://other.test:{origin.port}", False), (plain, plain.url, False)):
        server.requests.clear(), bodies.clear()
        box.python(BOTO, url)
        assert [is_signed_with(VALUE, *sent, url.split(":")[0]) for sent in zip(server.requests, bodies)] == [expected] * 4
    origin.routes["/"] = lambda handler: handler.reply(handler.headers["Authorization"])
    echo = box.sh(f"curl -s --aws-sigv4 aws:amz:eu-west-1:sts -u AKIDEXAMPLE:$AWS_SECRET_ACCESS_KEY {origin.url}/")
    assert is_signed_with(VALUE, origin.requests[-1], "", "https") and echo.endswith("Signature=" + "*" * 64)
    box.sh(f"curl -s --aws-sigv4 aws:amz:eu-west-1:sts -u ASIAOTHER:its-own {origin.url}/")
    assert is_signed_with("its-own", origin.requests[-1], "", "https")
    box.sh(f"curl -s -H Authorization:$AWS_SECRET_ACCESS_KEY {origin.url}")
    assert "placeholder" in origin.requests[-1].headers["Authorization"]

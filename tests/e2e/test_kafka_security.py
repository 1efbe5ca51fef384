"""Signing in to Kafka and Event Hubs, and keeping secrets out of sight."""

import base64
import http.server
import json
import threading
import time

import pytest

from support import wait_until

SHADED = "kafkashaded.org.apache.kafka.common.security"


def define(pipeline, source, **top_level):
    sink = {"from": "landing", "table": "bronze"}
    return pipeline.write(top_level | {"sources": {"landing": source}, "sinks": {"bronze": sink}})


def secure_source(kafka, topic, mechanism, jaas):
    return {
        "format": "kafka",
        "subscribe": topic,
        "kafka.bootstrap.servers": kafka.secure_address,
        "kafka.security.protocol": "SASL_SSL",
        "kafka.ssl.truststore.location": str(kafka.certificate),
        "kafka.ssl.truststore.type": "PEM",
        "kafka.sasl.mechanism": mechanism,
        "kafka.sasl.jaas.config": f"{SHADED}.{jaas};",
    }


def save_secret(pipeline, name, value):
    path = pipeline.folder / "secrets" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value + "\n")


def assert_nowhere(pipeline, secret, *outputs):
    for command in (["check"], ["status"], ["status", "--json"]):
        result = pipeline.weir(*command, pipeline.file)
        outputs += (result.stdout, result.stderr)
    assert not [output for output in outputs if secret in output]
    stored = [*pipeline.folder.glob("checkpoints/**/*"), *pipeline.folder.glob("tables/**/*")]
    assert not [path for path in stored if path.is_file() and secret.encode() in path.read_bytes()]


@pytest.mark.parametrize("store", [{"dir": "secrets"}, {"command": "sh -c 'cat secrets/$0/$1'"}])
def test_a_secret_in_a_step_works_and_is_stored_nowhere(pipeline, store):
    save_secret(pipeline, "hash/salt", "pepper-4711")
    steps = [{"withColumn": {"size": "length(concat(id, '${secret:hash/salt}'))"}}]
    pipeline.define("id INT", source={"steps": steps}, secrets=store).land("a.json", [{"id": 1}])
    pipeline.arm("sink.before_commit")
    result = pipeline.run()
    assert pipeline.values("size") == [12]
    assert_nowhere(pipeline, "pepper-4711", result.stdout, result.stderr)


def test_a_replay_is_refused_without_the_secret_of_its_steps(pipeline):
    def define(salt):
        steps = [{"withColumn": {"hash": f"md5(concat(id, '{salt}'))"}}]
        return pipeline.define("id INT", source={"steps": steps}, secrets={"dir": "secrets"})

    save_secret(pipeline, "hash/salt", "pepper-4711")
    define("${secret:hash/salt}").land("a.json", [{"id": 1}])
    pipeline.arm("sink.before_commit", "EACCES")
    pipeline.run(expect=1)
    assert "no longer names" in define("plain").run(expect=1).stderr
    assert pipeline.rows() == []


def test_an_error_masks_a_secret(pipeline):
    save_secret(pipeline, "a/b", "pepper-4711")
    pipeline.define("id INT", sink={"threads": "${secret:a/b}"}, secrets={"dir": "secrets"})
    message = pipeline.weir("check", pipeline.file, expect=2).stderr
    assert "***" in message
    assert "pepper" not in message


@pytest.mark.parametrize(
    ("name", "top_level", "advice"),
    [
        ("a/b", {}, "add 'secrets: {dir: FOLDER}'"),
        ("a/missing", {"secrets": {"dir": "secrets"}}, "secrets/a/missing"),
        ("../b", {"secrets": {"dir": "secrets"}}, "write ${secret:SCOPE/KEY}"),
        ("a/b", {"secrets": {"command": "false"}}, "command failed for a/b"),
    ],
)
def test_a_secret_that_cannot_be_had_says_why(pipeline, name, top_level, advice):
    pipeline.define("id INT", sink={"table": f"${{secret:{name}}}"}, **top_level)
    assert advice in pipeline.weir("check", pipeline.file, expect=2).stderr


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"eventhubs.startingPosition": '{"offset": "4096"}'}, "cannot seek to a byte `offset`"),
        ({"eventhubs.connectionString": "b2JmdXNjYXRlZA=="}, "EventHubsUtils.encrypt"),
        ({"eventhubs.useExclusiveReceiver": "true"}, "Kafka endpoint"),
    ],
)
def test_what_the_kafka_endpoint_cannot_do_is_refused(pipeline, options, advice):
    given = "Endpoint=sb://127.0.0.1:1/;SharedAccessKey=abcdefgh;EntityPath=hub"
    define(pipeline, {"format": "eventhubs", "eventhubs.connectionString": given} | options)
    assert advice in pipeline.weir("check", pipeline.file, expect=2).stderr


@pytest.mark.parametrize(
    ("mechanism", "module"),
    [("PLAIN", "plain.PlainLoginModule"), ("SCRAM-SHA-512", "scram.ScramLoginModule")],
)
def test_a_password_signs_in_and_a_wrong_one_is_named(pipeline, kafka, mechanism, module):
    from support.broker import PASSWORD

    topic = kafka.topic(1)
    kafka.send(topic, [1])
    jaas = f'{module} required username="alice" password="${{env:KAFKA_PASSWORD}}"'
    define(pipeline, secure_source(kafka, topic, mechanism, jaas))
    pipeline.env["KAFKA_PASSWORD"] = "not-the-password"
    run = pipeline.start()
    wait_until(lambda: "check the user" in pipeline.actor("landing")["status"]["message"])
    assert run.stop() == 0
    assert_nowhere(pipeline, "not-the-password", run.output)
    pipeline.env["KAFKA_PASSWORD"] = PASSWORD
    result = pipeline.run()
    assert pipeline.values("offset") == [0]
    assert_nowhere(pipeline, PASSWORD, result.stdout, result.stderr)


def test_a_certificate_that_is_not_trusted_is_named(pipeline, kafka):
    source = secure_source(
        kafka, "t", "PLAIN", "plain.PlainLoginModule required username=a password=b"
    )
    del source["kafka.ssl.truststore.location"]
    message = define(pipeline, source | {"outageTimeout": "1 second"}).run(expect=1).stderr
    assert "kafka.ssl.ca.location" in message


class TokenServer(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        def encode(part):
            return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")

        self.rfile.read(int(self.headers["Content-Length"]))
        is_known = self.headers["Authorization"].endswith(base64.b64encode(b"app:s3cret").decode())
        claims = {"sub": "app", "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
        body = json.dumps({"access_token": f"{encode({'alg': 'none'})}.{encode(claims)}."})
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def test_a_bearer_token_is_fetched_with_the_clients_credentials(pipeline, kafka):
    topic = kafka.topic(1)
    kafka.send(topic, [1])
    jaas = 'oauthbearer.OAuthBearerLoginModule required clientId="app" clientSecret="s3cret"'
    with http.server.HTTPServer(("127.0.0.1", 0), TokenServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = {
            "kafka.sasl.oauthbearer.token.endpoint.url": f"http://127.0.0.1:{server.server_port}"
        }
        define(pipeline, secure_source(kafka, topic, "OAUTHBEARER", jaas) | url).run()
        server.shutdown()
    assert pipeline.values("offset") == [0]


def test_event_hubs_by_connection_string_and_by_a_pasted_kafka_job(make_pipeline, kafka):
    from support.broker import SHARED_KEY

    kafka.topic(1, "hub")
    now = int(time.time()) * 1000
    for n in range(4):
        kafka.send("hub", [n], key=b"device", headers=[("unit", b"C")], timestamp=now + n * 1000)
    enqueued = time.strftime("%FT%TZ", time.gmtime(now // 1000 + 3))
    positions = {
        "start": [0, 1, 2, 3],
        '{"offset": "@latest", "seqNo": -1}': [],
        '{"offset": null, "seqNo": 1, "isInclusive": false}': [2, 3],
        f'{{"enqueuedTime": "{enqueued}"}}': [3],
    }
    for position, expected in positions.items():
        pipeline = make_pipeline()
        save_secret(pipeline, "eventhubs/connection-string", kafka.connection_string)
        source = {
            "format": "eventhubs",
            "eventhubs.connectionString": "${secret:eventhubs/connection-string}",
            "eventhubs.consumerGroup": "$Default",
            "eventhubs.startingPosition": position,
            "kafka.ssl.ca.location": str(kafka.certificate),
        }
        result = define(pipeline, source, secrets={"dir": "secrets"}).run()
        assert pipeline.values("sequenceNumber") == expected
    assert_nowhere(pipeline, SHARED_KEY, result.stdout, result.stderr)
    (row,) = pipeline.rows()
    assert (row["body"], row["partition"], row["partitionKey"]) == (b'{"id": 3}', "0", "device")
    assert (row["properties"], row["enqueuedTime"].timestamp()) == ([("unit", "C")], now / 1000 + 3)

    user = f'username="$ConnectionString" password="{kafka.connection_string}"'
    pasted = secure_source(kafka, "hub", "PLAIN", f"plain.PlainLoginModule required {user}")
    pipeline = define(make_pipeline(), pasted)
    pipeline.run()
    assert pipeline.values("offset") == [0, 1, 2, 3]

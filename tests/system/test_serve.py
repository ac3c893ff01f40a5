"""`berth serve`, from its file to its report."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, job, wait_until
from services import Service, doubler, request_of, service_file, variant


def trained(name, hidden, **keys):
    args = f"--generated 600 --hidden {hidden} --epochs 2"
    return job(f"fit-{name}", workload="train", args=args) + variant(
        name, checkpoint=f"{{dir:fit-{name}}}", after=[f"fit-{name}"], **keys
    )


def edited_doubler(berth, old, new, **keys):
    example = ROOT / "examples/replica.py"
    assert old in example.read_text()
    (berth.folder / "edited.py").write_text(example.read_text().replace(old, new))
    return doubler(**keys).replace(str(example), "edited.py")


def careless(berth, **keys):
    """A replica that takes anyone for the front end."""
    return edited_doubler(berth, "if hmac.", "if 1 or hmac.", **keys)


def test_it_trains_serves_and_reports_and_size_reads_what_it_measured(berth):
    keep = {"replicas": {"min": 1}}
    text = service_file(trained("large", 128, **keep) + trained("small", 2, **keep), max_batch=8)
    service = Service(berth, text, n=2)

    load = service.load("--rate", 200, "--duration", 1, "--batch", 3)
    pinned = service.load("--rate", 50, "--duration", 1, "--variant", "small")
    replica = re.search(r"at \S+:(\d+)", berth.log("serve-large/0"))
    service.port, front_end = int(replica[1]), service.port
    assert service.send("/v2/models/m")[0] == 401
    service.port = front_end
    assert service.metric("requests_total") == load["sent"] + pinned["sent"]
    report = service.stop()

    assert service.address.startswith("127.0.0.1:")
    assert pinned["variants"] == {"small": pinned["sent"]}
    assert report["answered"] == load["sent"] + pinned["sent"]
    assert report["items"] == 3 * load["sent"] + pinned["sent"]
    served = sum(each["accuracy"] * each["share"] for each in report["variants"])
    assert report["accuracy"] == pytest.approx(served)
    assert 0 < report["latency_ms"]["p50"] <= report["latency_ms"]["p99"]
    joules = sum(j["device_joules"] for n, j in berth.jobs().items() if n.startswith("serve-"))
    each = report["per_1000_requests"]
    assert each["device_joules"] == pytest.approx(1000 * joules / report["answered"])
    assert each["co2_kg"] > 0
    assert "per 1,000" in service.output.stdout
    assert not (berth.out / "address").exists()

    tables = [berth.out, "--qos-ms", "500", "--rate", "100", "--requests", "500"]
    assert "total" in berth("size", *tables, "--model", "large").stdout
    assert "Simulated" in berth("simulate", "carbon", *tables).stdout


def test_the_routes_are_the_protocols(berth):
    service = Service(berth, service_file(doubler("v 1"), name="é/m"))
    model = "/v2/models/%C3%A9%2Fm"

    assert service.send("/v2")[1]["extensions"] == ["binary_tensor_data"]
    for route in ("/v2/health/live", "/v2/health/ready", f"{model}/versions/v%201/ready?x=1"):
        assert service.send(route)[0] == 200
    assert service.send(model)[1]["versions"] == ["v 1"]
    for route in ("/", "/v2/models/other", f"{model}/versions/2", f"{model}/config"):
        status, body = service.send(route)
        assert (status, list(body)) == (404, ["error"])
    status, reply = service.infer({"id": "7", **request_of([1, 2.5])}, route=f"{model}/infer")
    assert (status, reply["id"], reply["model_version"]) == (200, "7", "v 1")
    assert reply["outputs"] == [{"name": "y", "datatype": "FP32", "shape": [1, 2], "data": [2, 5]}]
    service.interrupt()


TRITON_CLIENT = """
import sys, numpy as np, tritonclient.http as triton
client = triton.InferenceServerClient(sys.argv[1])
assert client.is_server_ready() and client.is_model_ready("m") and not client.is_model_ready("n")
assert client.get_model_metadata("m")["platform"] == "onnx_onnxv1"
x = np.arange(10, dtype=np.float32).reshape(5, 2)
words = np.array([["é"], [""], ["c"], ["d"], ["e"]], dtype=object)
for is_binary, squeeze in [(True, None), (False, None), (True, "gzip"), (False, "deflate")]:
    inputs = [triton.InferInput("x", [5, 2], "FP32"), triton.InferInput("w", [5, 1], "BYTES")]
    inputs[0].set_data_from_numpy(x, binary_data=is_binary)
    inputs[1].set_data_from_numpy(words, binary_data=is_binary)
    outputs = None if is_binary else [triton.InferRequestedOutput(n, False) for n in "yv"]
    reply = client.infer("m", inputs, outputs=outputs, request_compression_algorithm=squeeze)
    assert (reply.as_numpy("y") == x * x).all()
    assert reply.as_numpy("v")[0, 0] in ("é", "é".encode())
try:
    client.infer("m", inputs[:1])
except triton.InferenceServerException as error:
    print(error)
"""


def test_tritonclient_gets_an_onnx_models_answers(berth, onnx_runtime, clients):
    onnx = pytest.importorskip("onnx")
    make, kinds = onnx.helper, onnx.TensorProto
    graph = make.make_graph(
        [make.make_node("Mul", ["x", "x"], ["y"]), make.make_node("Identity", ["w"], ["v"])],
        "square",
        *[
            [
                make.make_tensor_value_info(numbers, kinds.FLOAT, ["rows", 2]),
                make.make_tensor_value_info(words, kinds.STRING, ["rows", 1]),
            ]
            for numbers, words in ("xw", "yv")
        ],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, str(berth.folder / "a model.onnx"))
    text = variant("square", onnx="a model.onnx", replicas=2, replicas_per_slot=2)
    service = Service(berth, service_file(text, independent_rows=True), slots=1)

    client = berth.finish(berth.spawn([clients / "python3", "-c", TRITON_CLIENT, service.address]))

    assert '"w"' in client.stdout
    assert service.metric("replicas") == 2


def test_merged_and_split_requests_get_the_numbers_of_single_ones(berth):
    service = Service(berth, service_file(trained("net", "512,256", replicas=2), max_batch=16))
    width = service.send("/v2/models/m")[1]["inputs"][0]["shape"][1]
    images = np.random.default_rng(0).integers(0, 256, (96, width))

    def probabilities(rows):
        tensor = {"name": "pixels", "datatype": "UINT8", "shape": rows.shape, "data": rows.tolist()}
        return np.reshape(
            service.infer({"inputs": [tensor]})[1]["outputs"][0]["data"], (len(rows), -1)
        )

    alone = np.vstack([probabilities(image[None]) for image in images])
    with ThreadPoolExecutor(32) as pool:
        together = np.vstack(list(pool.map(probabilities, np.split(images, 32))))

    assert np.ptp(alone, axis=0).max() > 0.01
    assert np.abs(together - alone).max() < 1e-5
    assert np.abs(probabilities(images) - alone).max() < 1e-5


NOTES_ROWS_AND_HOLDS = """
    with open("calls", "a") as calls:
        print(tensor["shape"][0], file=calls)
    while os.path.exists("hold"):
        time.sleep(0.01)
    time.sleep("""


def test_rows_find_their_way_back_from_merged_calls_and_split_requests(berth):
    text = edited_doubler(berth, "\n    time.sleep(", NOTES_ROWS_AND_HOLDS, ms=30, replicas=2)
    service = Service(berth, service_file(text, max_batch=8, independent_rows=True))
    requests = [list(range(i, i + 2 * (1 + i % 3))) for i in range(20)]
    (berth.folder / "calls").write_text("")
    (berth.folder / "hold").touch()

    def rows_of_calls():
        return [int(rows) for rows in (berth.folder / "calls").read_text().split()]

    with ThreadPoolExecutor(len(requests)) as pool:
        replies = pool.map(lambda data: service.infer(request_of(data)), requests)
        wait_until(lambda: service.metric("waiting_requests") >= 8)
        (berth.folder / "hold").unlink()
    merged = max(rows_of_calls())
    long = list(range(2 * 40))
    replies = [*replies, service.infer(request_of(long))]

    for data, (status, reply) in zip([*requests, long], replies, strict=True):
        assert status == 200, reply
        assert reply["outputs"][0]["data"] == [2 * x for x in data]
    assert merged > 3
    assert max(rows_of_calls()) <= 8


def test_off_loopback_it_needs_its_token(berth):
    (berth.folder / "token").write_text("sesame\r\n")
    service = Service(berth, service_file(doubler(), listen="0.0.0.0", token_file="token"))

    assert service.infer(request_of([1, 2]))[0] == 401
    assert service.infer(request_of([1, 2]), {"Authorization": "Bearer sesam"})[0] == 401
    assert service.infer(request_of([1, 2]), {"Authorization": "Bearer sesame"})[0] == 200
    service.interrupt()
    assert b"sesame" not in (berth.out / "run.journal").read_bytes()


def test_a_switch_of_variants_on_one_slot_drops_no_request(berth):
    variants = doubler("large", ms=50, accuracy=0.9) + doubler("small", accuracy=0.8)
    # Only the small variant comes near the expected rate, which is forgotten after two seconds.
    service = Service(berth, service_file(variants, rate=5000, scale_down_after=2), slots=1)
    pause = 0.05

    def is_answered_by_the_large_variant():
        nonlocal pause
        # The load falls until the large variant can carry it, however slow the machine is.
        time.sleep(pause := 1.05 * pause)
        status, reply = service.infer(request_of([1, 2]))
        assert status == 200, reply
        return reply["model_version"] == "large"

    wait_until(is_answered_by_the_large_variant)
    report = service.stop()

    assert (report["refused"], report["failed"]) == (0, 0)


def test_replicas_run_on_other_hosts(berth, testbed):
    (berth.folder / "service.toml").write_text(
        service_file(trained("net", 8, replicas=3), dispatch="round-robin")
    )
    command = [berth.program, "serve", "service.toml", "--out", berth.out, "--profile", "none"]
    hosts = {"node1": 1, "node2": 1, "node3": 1}
    serving = testbed.launch(berth, [*command, "--slots-per-node", "1"], hosts)
    wait_until((berth.out / "address").exists)

    load = [berth.program, "load", berth.out, "--rate", 50, "--duration", 1, "--format", "json"]
    outcome = json.loads(testbed.on("node1", *load))
    berth("cancel", berth.out, "--all")
    berth.finish(serving)

    assert outcome["answered"] == outcome["sent"] > 0
    replicas = berth.table("replicas")["job"]
    used = {row["slot"] for row in berth.table("placements") if row["job"] in replicas}
    assert {berth.table("slots")[slot]["node"].decode() for slot in used} == set(hosts)


def test_a_replica_that_ignores_its_token_may_listen_only_on_loopback(berth):
    text = service_file(careless(berth))
    assert "other users of this node can call it" in Service(berth, text).interrupt().stderr

    (berth.folder / "service.toml").write_text(text.replace("{host}", "0.0.0.0"))
    refusal = berth("serve", "service.toml", "--profile", "none", status=1).stderr

    assert "anyone on the network could call it" in refusal


@pytest.mark.parametrize("kind", ["careful", "careless", "allowed"])
def test_a_remote_command_is_told_its_address_and_must_check_its_token(berth, testbed, kind):
    keys = {"replicas": 2, "setup": "echo {host} >> hosts"}
    keys |= {"allow_unauthenticated": True} if kind == "allowed" else {}
    replica = doubler(**keys) if kind == "careful" else careless(berth, **keys)
    (berth.folder / "service.toml").write_text(service_file(replica, duration=0.1))
    command = [berth.program, "serve", "service.toml", "--profile", "none", "--slots-per-node", "1"]

    serving = testbed.launch(berth, command, {"node1": 1, "node2": 1})

    if kind == "careless":
        assert "allow_unauthenticated = true" in berth.finish(serving, 1).stderr
    else:
        berth.finish(serving)
        address = testbed.on("node1", "getent", "ahostsv4", "node2").split()[0]
        assert set((berth.folder / "hosts").read_text().split()) == {"127.0.0.1", address}


def test_the_manuals_client_works_as_it_is_written(berth, clients):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)
    berth.out = berth.folder / "service1"
    args = "--data /usr/share/datasets/fashion-mnist --hidden 2 --epochs 1"
    if not Path(args.split()[1]).exists():
        pytest.skip("Fashion-MNIST is not installed")
    model = variant("net", checkpoint="{dir:fit}", after=["fit"])
    Service(berth, service_file(job("fit", workload="train", args=args) + model, name="fashion"))

    printed = berth.finish(berth.spawn([clients / "python3", "-c", example])).stdout

    assert re.fullmatch(r"\[+\d\]+ net\n", printed)


def test_replicas_share_a_gpu(berth):
    berth.env["FAKE_GPUS"] = "NVIDIA A100-SXM4-40GB,0,40,400,counter;"
    text = service_file(doubler(ms=5, replicas=4, replicas_per_slot=4))
    (berth.folder / "service.toml").write_text(text)

    berth("serve", "service.toml", "--out", berth.out, "--profile", "none", "--duration", "1")

    assert berth.report()["runs"][0]["service"]["plans"][0]["replicas"] == {"doubler": 4}
    assert "nvidia-a100-sxm4-40gb/4" in (berth.out / "latency.csv").read_text()
    options = ["--qos-ms", "500", "--rate", "1", "--requests", "200", "--format", "json"]
    shared = ["--types", "nvidia-a100-sxm4-40gb/4"]
    sized = json.loads(berth("size", berth.out, *options, *shared).stdout)
    assert not sized["merges_and_splits"]
    assert (
        sized["usd_per_hour"]
        == json.loads(berth("size", berth.out, *options).stdout)["usd_per_hour"]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (service_file(doubler(), listen="0.0.0.0"), "service.toml:5: listen can be reached"),
        (service_file(doubler(), qos=3), 'service.toml:5: unknown key "qos"'),
        (service_file(""), "there is no model"),
        (service_file(variant("a")), "one of onnx, checkpoint and command"),
        (service_file(doubler("a") + doubler("b")), "has no accuracy"),
        (service_file(doubler(accuracy=0.5), accuracy_floor=0.6), "is above the best"),
        (service_file(doubler(replicas=5000)), "do not fit"),
    ],
    ids=["token", "key", "none", "source", "accuracy", "floor", "room"],
)
def test_a_bad_service_file_is_refused_before_anything_starts(berth, text, message):
    (berth.folder / "service.toml").write_text(text)

    assert message in berth("serve", "service.toml", "--out", berth.out, status=2).stderr
    assert not berth.out.exists()


def test_a_replica_that_cannot_start_ends_the_service_with_its_last_words(berth):
    text = service_file(variant("broken", command="echo no weights >&2; exit 3"))
    (berth.folder / "service.toml").write_text(text)

    result = berth("serve", "service.toml", "--out", berth.out, "--profile", "none", status=1)

    assert "the service cannot go on" in result.stderr
    assert "no weights" in berth.report()["runs"][0]["service"]["failure"]


def test_a_floor_above_the_checkpoints_own_accuracy_ends_the_service(berth):
    (berth.folder / "service.toml").write_text(service_file(trained("net", 4), accuracy_floor=86))

    result = berth("serve", "service.toml", "--out", berth.out, "--profile", "none", status=1)

    assert "accuracy_floor is 86, but the best variant's accuracy is" in result.stderr

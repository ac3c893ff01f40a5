"""`berth serve` takes models, servers and requests as their usual tools make them."""

import gzip
import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ROOT, wait_until
from services import Service, service_file, variant


def scaler(metadata="full", ms=0, ms_an_element=0, **keys):
    replica = ROOT / "tests/fakes/scaling_replica.py"
    command = f"{sys.executable} {replica} {{host}} {{port}} {metadata} {ms} {ms_an_element}"
    return variant("scaler", command=command, allow_unauthenticated=True, replicas=1, **keys)


def tensor(name, values, datatype="FP32", **fields):
    values = np.array(values)
    data = values.ravel().tolist()
    return {"name": name, "datatype": datatype, "shape": values.shape, "data": data} | fields


def request_for(rows, **fields):
    return {"inputs": [tensor("x", rows)], **fields}


def data_in(reply):
    status, body = reply
    assert status == 200, body
    return {output["name"]: output["data"] for output in body["outputs"]}


def calls_of(berth):
    return [json.loads(line) for line in (berth.folder / "calls").read_text().splitlines()]


def hold(berth):
    """The replica answers no call until the file that this returns is removed."""
    (berth.folder / "calls").write_text("")
    (file := berth.folder / "hold").touch()
    return file


def sent_together(service, requests):
    """All but the first wait in the queue, unless they are refused."""
    with ThreadPoolExecutor(len(requests)) as pool:
        held = hold(service.berth)
        first = pool.submit(service.infer, requests[0])
        wait_until(lambda: calls_of(service.berth))
        others = [pool.submit(service.infer, request) for request in requests[1:]]
        wait_until(
            lambda: (
                service.metric("waiting_requests") + sum(other.done() for other in others)
                >= len(others)
            )
        )
        held.unlink()
    return [reply.result() for reply in (first, *others)]


@pytest.fixture
def onnx(onnx_runtime):
    return pytest.importorskip("onnx")


def serve_graph(berth, onnx, nodes, inputs, outputs, defaults=None, **keys):
    """Each input and output has a TypeProto, or else the shape of a tensor of floats."""
    make, floats = onnx.helper, onnx.TensorProto.FLOAT

    def described(values):
        return [
            make.make_value_info(name, kind)
            if isinstance(kind, onnx.TypeProto)
            else make.make_tensor_value_info(name, floats, kind)
            for name, kind in values.items()
        ]

    weights = [make.make_tensor(name, floats, [1], [v]) for name, v in (defaults or {}).items()]
    graph = make.make_graph(nodes, "g", described(inputs), described(outputs), weights)
    sets = [make.make_opsetid("", 15), make.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(make.make_model(graph, opset_imports=sets, ir_version=8), f"{berth.folder}/m.onnx")
    return Service(berth, service_file(variant("v", onnx="m.onnx", replicas=1), **keys))


def test_parameters_reach_the_replica_and_its_own_come_back(berth):
    service = Service(berth, service_file(scaler()))
    request = {
        "parameters": {"scale": 10},
        "inputs": [tensor("x", [[2]], parameters={"content_type": "np"})],
        "outputs": [{"name": "y", "parameters": {"unit": "m"}}],
    }

    status, reply = service.infer(request)

    assert calls_of(berth)[-1] == json.loads(json.dumps(request))
    assert data_in((status, reply)) == {"y": [20]}
    assert reply["parameters"] == {"scale": 10, "first": 2}
    assert reply["outputs"][0]["parameters"] == {"content_type": "np"}


def test_only_requests_with_equal_parameters_are_merged(berth):
    service = Service(berth, service_file(scaler(ms=30), max_batch=8, independent_rows=True))
    kinds = [(scale, shift) for scale in (1, 10) for shift in (0, 0.5)] * 3
    requests = [
        {
            "parameters": {"scale": scale},
            "inputs": [tensor("x", [[i]], parameters={"shift": shift})],
        }
        for i, (scale, shift) in enumerate(kinds)
    ]

    replies = sent_together(service, requests)

    wanted = [{"y": [i * scale + shift]} for i, (scale, shift) in enumerate(kinds)]
    assert [data_in(reply) for reply in replies] == wanted
    assert [body["parameters"]["scale"] for _, body in replies] == [scale for scale, _ in kinds]
    assert len(calls_of(berth)) < len(requests)


def test_a_split_request_keeps_the_parameters_on_which_its_calls_agree(berth):
    service = Service(berth, service_file(scaler(), independent_rows=True))

    reply = service.infer(request_for([[i] for i in range(9)], parameters={"scale": 3}))

    assert data_in(reply) == {"y": [3 * i for i in range(9)]}
    assert reply[1]["parameters"] == {"scale": 3}


def test_long_inputs_get_no_short_ones_refused(berth):
    service = Service(berth, service_file(scaler(ms_an_element=2)))
    for _ in range(5):
        assert service.infer(request_for([[1] * 500]))[0] == 200

    replies = sent_together(service, [request_for([[1] * 8])] * 64)

    assert [status for status, _ in replies] == [200] * 64


@pytest.mark.parametrize("metadata", ["empty", "missing"])
def test_a_replica_that_does_not_describe_itself_is_served_by_the_sample(berth, metadata):
    sample = request_for([[2]], parameters={"scale": 7})
    (berth.folder / "sample.json").write_text(json.dumps(sample))
    service = Service(berth, service_file(scaler(metadata), sample="sample.json"))

    assert {call["parameters"]["scale"] for call in calls_of(berth)} == {7}
    assert data_in(service.infer(request_for([[1, 2], [3, 4]]))) == {"y": [1, 2, 3, 4]}
    assert data_in(service.infer(request_for([[1]], outputs=[{"name": "z"}]))) == {"z": [1]}
    assert service.send("/v2/models/m")[1]["outputs"] == [
        {"name": "y", "datatype": "FP32", "shape": [-1, -1]}
    ]
    load = service.load("--rate", 50, "--duration", 0.5, "--sample", berth.folder / "sample.json")
    assert load["answered"] == load["sent"] > 0


def test_a_replica_that_does_not_describe_itself_asks_for_a_sample(berth):
    (berth.folder / "service.toml").write_text(service_file(scaler("empty", retries=0)))

    result = berth("serve", "service.toml", "--out", berth.out, "--profile", "none", status=1)

    assert "give the service a sample" in result.stderr


@pytest.mark.parametrize("kind", ["command", "onnx"])
def test_what_is_not_finite_travels_in_json(berth, request, kind):
    if kind == "command":
        service = Service(berth, service_file(scaler()))
    else:
        onnx = request.getfixturevalue("onnx")
        same = onnx.helper.make_node("Identity", ["x"], ["y"])
        service = serve_graph(berth, onnx, [same], {"x": ["n", 5]}, {"y": ["n", 5]})

    reply = service.infer(request_for([[1, math.nan, None, math.inf, -math.inf]]))

    assert data_in(reply) == {"y": [1, None, None, math.inf, -math.inf]}


def test_an_onnx_input_with_a_default_may_be_given(berth, onnx):
    product = onnx.helper.make_node("Mul", ["x", "t"], ["y"])
    inputs, defaults = {"x": ["n", 2], "t": [1]}, {"t": 2}
    service = serve_graph(
        berth, onnx, [product], inputs, {"y": ["n", 2]}, defaults, independent_rows=True
    )
    x = tensor("x", [[1, 2], [3, 4], [5, 6]])

    assert data_in(service.infer({"inputs": [x]})) == {"y": [2, 4, 6, 8, 10, 12]}
    given = service.infer({"inputs": [tensor("t", [5]), x]})
    assert data_in(given) == {"y": [5, 10, 15, 20, 25, 30]}
    assert service.send("/v2/models/m")[1]["inputs"][1]["optional"]


def test_an_onnx_model_may_list_every_weight_as_an_input(berth, onnx):
    weights = {f"w{i}": 1 for i in range(4000)}
    total = onnx.helper.make_node("Sum", ["x", *weights], ["y"])
    inputs = {"x": ["n", 1]} | {name: [1] for name in weights}
    service = serve_graph(berth, onnx, [total], inputs, {"y": ["n", 1]}, weights)

    assert data_in(service.infer(request_for([[1]]))) == {"y": [4001]}


def test_an_onnx_input_of_an_optional_type_may_be_left_out(berth, onnx):
    make = onnx.helper
    maybe = make.make_optional_type_proto(make.make_tensor_type_proto(onnx.TensorProto.FLOAT, [1]))
    nodes = [
        make.make_node("OptionalHasElement", ["t"], ["has"]),
        make.make_node("Cast", ["has"], ["one"], to=onnx.TensorProto.FLOAT),
        make.make_node("Add", ["x", "one"], ["y"]),
    ]
    service = serve_graph(berth, onnx, nodes, {"x": ["n"], "t": maybe}, {"y": ["n"]})

    assert data_in(service.infer(request_for([5]))) == {"y": [5]}
    assert data_in(service.infer({"inputs": [tensor("x", [5]), tensor("t", [0])]})) == {"y": [6]}


def test_an_onnx_input_of_unknown_rank_takes_any_shape(berth, onnx):
    negative = onnx.helper.make_node("Neg", ["x"], ["y"])
    service = serve_graph(berth, onnx, [negative], {"x": None}, {"y": None})

    assert data_in(service.infer(request_for(1))) == {"y": [-1]}
    assert data_in(service.infer(request_for([[[1, 2]]]))) == {"y": [-1, -2]}


def test_a_classifiers_maps_of_probabilities_are_served_as_tables(berth, onnx):
    make, kinds = onnx.helper, onnx.TensorProto
    maps = onnx.TypeProto()
    maps.sequence_type.elem_type.map_type.key_type = kinds.STRING
    maps.sequence_type.elem_type.map_type.value_type.tensor_type.elem_type = kinds.FLOAT
    named = make.make_node(
        "ZipMap", ["x"], ["p"], domain="ai.onnx.ml", classlabels_strings=["cat", "dog"]
    )
    service = serve_graph(berth, onnx, [named], {"x": ["n", 2]}, {"p": maps})

    reply = service.infer(request_for([[0.25, 0.75], [1, 0]]))

    assert data_in(reply) == {"p": [0.25, 0.75, 1, 0], "p_keys": ["cat", "dog"] * 2}


@pytest.mark.parametrize(
    ("operator", "reason"),
    [("Add", "Attempting to broadcast"), ("MatMul", "MatMul dimension mismatch")],
)
def test_an_input_that_the_model_rejects_gets_a_400_with_the_reason_alone(
    berth, onnx, operator, reason
):
    node = onnx.helper.make_node(operator, ["x", "t"], ["y"])
    inputs = {"x": ["a", "b"], "t": ["c", "d"]}
    service = serve_graph(berth, onnx, [node], inputs, {"y": ["e", "f"]})
    unlike = {"inputs": [tensor("x", [[1, 2]]), tensor("t", [[1, 2, 3]])]}

    for _ in range(10):
        status, reply = service.infer(unlike)
        assert status == 400
    report = service.stop()

    assert reason in reply["error"]
    assert not any(mark in reply["error"] for mark in ("/", "::", ".h", ".cc"))
    assert (report["invalid"], report["failed"]) == (10, 0)
    assert len(berth.jobs()) == 1


@pytest.mark.parametrize(("its_status", "status"), [(400, 400), (422, 400), (500, 500)])
def test_a_commands_status_says_whose_fault_a_failure_is(berth, its_status, status):
    service = Service(berth, service_file(scaler()))

    reply = service.infer(request_for([[1]], parameters={"status": its_status}))

    assert reply == (status, {"error": "as asked"})


def test_a_body_counts_against_memory_at_its_inflated_size(berth):
    service = Service(berth, service_file(scaler(), max_body="4MiB", memory="16MiB"))
    service.headers = {"Content-Encoding": "gzip"}
    body = gzip.compress(json.dumps(request_for([[1]])).encode() + b" " * 3 * 2**20)

    replies = sent_together(service, [body] * 8)

    # Large bodies are read until half of the memory is taken.
    assert replies.count((503, {"error": "the server is full; try again later"})) >= 5
    assert (replies[0][0], service.infer(body)[0]) == (200, 200)

"""A service with dying replicas, too much load and bad clients."""

import gzip
import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, wait_until
from services import Service, doubler, request_of, service_file


def pids_of(berth):
    return [int(word) for word in (berth.folder / "pids").read_text().split()]


@pytest.mark.parametrize("replicas", [1, 2])
def test_every_request_is_answered_once_though_a_replica_is_killed(berth, replicas):
    text = service_file(doubler(ms=20, replicas=replicas), qos_ms=20_000, independent_rows=True)
    service = Service(berth, text)

    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda i: service.infer(request_of([i, 1])), range(300))
        wait_until(lambda: service.metric("items_total") > 20)
        os.kill(pids_of(berth)[0], signal.SIGKILL)
        answers = [reply.get("outputs", [reply])[0].get("data", reply) for _, reply in replies]

    assert answers == [[2 * i, 2] for i in range(300)]
    wait_until(lambda: service.metric("replicas") == replicas)
    assert len(pids_of(berth)) == replicas + 1
    report = service.stop()
    assert (report["requests"], report["answered"]) == (300, 300)
    assert "was lost" in service.output.stderr


def test_a_replica_that_hangs_is_replaced(berth):
    service = Service(berth, service_file(doubler(replicas=1, grace=0.1), timeout=8))
    os.kill(pids_of(berth)[0], signal.SIGSTOP)

    assert service.infer(request_of([1, 2]))[0] in (200, 503)

    wait_until(lambda: service.infer(request_of([1, 2]))[0] == 200)
    assert len(pids_of(berth)) == 2


@pytest.mark.parametrize("dispatch", ["berth", "fcfs"])
def test_at_ten_times_capacity_the_excess_gets_503_and_the_queue_stays_short(berth, dispatch):
    text = service_file(doubler(ms=20, replicas=1), qos_ms=100, dispatch=dispatch)
    service = Service(berth, text)

    load = service.start_load("--rate", 500, "--duration", 4)
    longest = 0
    while load.poll() is None:
        longest = max(longest, service.metric("waiting_requests"))
        service.berth("--version")  # a pause
    outcome = service.outcome_of(load)

    assert outcome["failed"] == 0
    assert outcome["refused"] > 0.5 * outcome["sent"]
    assert longest < (10 if dispatch == "berth" else 700)
    assert service.stop()["refused"] == outcome["refused"]


def test_bad_requests_get_the_protocols_error_and_harm_no_other(berth):
    service = Service(berth, service_file(doubler(), max_body="1MiB", independent_rows=True))
    good = request_of([1, 2])
    stalled = socket.create_connection(("127.0.0.1", service.port), timeout=PATIENCE)
    stalled.sendall(b"POST /v2/models/m/infer HTTP/1.1\r\nContent-Length: 100\r\n\r\n{")
    faults = [
        (request_of([1, 2, 3], shape=[1, 3]), {}, 400),
        (request_of([1, 2], datatype="INT64"), {}, 400),
        (request_of([1, 2], shape=[2**62, 2**62]), {}, 400),
        (request_of([1, 2], name="z"), {}, 400),
        ("[" * 500_000, {}, 400),
        (json.dumps(good), {"Inference-Header-Content-Length": "99999"}, 400),
        ("", {"Content-Length": str(2**40)}, 413),
        (gzip.compress(b" " * 2**24), {"Content-Encoding": "gzip"}, 413),
    ]

    for body, headers, wanted in faults:
        status, reply = service.infer(body, headers)
        assert (status, list(reply)) == (wanted, ["error"])
        assert service.infer(good)[1]["outputs"][0]["data"] == [2, 4]

    with stalled:
        assert stalled.recv(100).startswith(b"HTTP/1.1 408")
    report = service.stop()
    assert (report["answered"], report["invalid"]) == (len(faults), len(faults) + 1)


def test_latency_is_counted_from_the_scheduled_send(berth):
    service = Service(berth, service_file(doubler(ms=100, replicas=1), dispatch="fcfs"))
    (berth.folder / "trace.csv").write_text("arrival_s,batch\n" + "0,1\n" * 10)

    outcome = service.load("--trace", "trace.csv", "--qos-ms", 550)

    assert outcome["latency_ms"]["p99"] >= 990
    assert outcome["on_time"] <= 0.5


BREAKS_ON_DEMAND = """
import os, runpy, sys
from http.server import BaseHTTPRequestHandler as Handler
plain = Handler.send_response_only
Handler.send_response_only = lambda self, code, *rest: plain(
    self, 500 if os.path.exists(f"broken-{os.getpid()}") else code, *rest
)
runpy.run_path(sys.argv.pop(1))
"""


def test_a_replica_that_fails_every_call_is_replaced(berth):
    (berth.folder / "breaks.py").write_text(BREAKS_ON_DEMAND)
    text = doubler(replicas=1, grace=0.1).replace(sys.executable, f"{sys.executable} breaks.py")
    service = Service(berth, service_file(text))
    (berth.folder / f"broken-{pids_of(berth)[0]}").touch()

    statuses = [service.infer(request_of([1, 2]))[0] for _ in range(8)]

    assert statuses == [500] * 7 + [200]


def test_new_replicas_that_do_not_start_leave_the_old_one_serving(berth):
    text = doubler(ms=40, setup="test ! -e pids")
    service = Service(berth, service_file(text, qos_ms=400))

    load = service.start_load("--rate", 45, "--duration", 100)
    wait_until(lambda: berth.jobs().get("serve-doubler-1", {}).get("attempts", 0) > 1)
    load.terminate()

    wait_until(lambda: service.infer(request_of([1, 2]))[0] == 200)
    assert service.stop()["failure"] is None


def test_a_killed_service_is_resumed_with_its_figures_and_new_replicas(berth):
    text = service_file(doubler(replicas=1))
    first = Service(berth, text)
    sent = first.load("--rate", 50, "--duration", 0.5)["sent"]
    wait_until(lambda: berth.report()["runs"][0]["service"]["answered"] == sent)
    first.process.kill()
    first.process.wait()
    (berth.out / "address").unlink()

    second = Service(berth, text, "--resume")
    second.infer(request_of([1, 2]))

    assert second.stop()["answered"] == sent + 1
    assert berth("status", berth.out, "--should-requeue", "9").stdout.startswith("no")


def test_a_service_that_is_drained_asks_to_be_requeued(berth):
    service = Service(berth, service_file(doubler()))

    berth("cancel", berth.out, "--drain")

    berth.finish(service.process, status=75)
    assert berth("status", berth.out, "--should-requeue", "9").stdout.startswith("yes")

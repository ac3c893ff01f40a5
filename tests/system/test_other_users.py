"""Another user of the node can read no secret, submit nothing and call no service."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from harness import PATIENCE, Berth, job
from services import Service, doubler, request_of, service_file, variant

NOBODY = 65534
GATE = job("gate", "echo 1 | tee started; until [ -e open ]; do sleep 0.05; done")
both_umasks = pytest.mark.parametrize("berth", [0o022, 0o002], ids=oct, indirect=True)


@pytest.fixture
def berth(request):
    """In a folder that anyone may enter, which pytest's own is not."""
    if os.geteuid() != 0:
        pytest.skip("being a second user needs root")
    before = os.umask(getattr(request, "param", 0o002))
    with tempfile.TemporaryDirectory(prefix="berth-") as folder:
        Path(folder).chmod(0o755)
        harness = Berth(Path(request.config.getoption("--build")).resolve(), Path(folder))
        yield harness
        harness.end_what_was_started()
    os.umask(before)


def as_nobody(berth, *command):
    """He is in the owner's group, to which a umask of 002 gives leave to write."""
    who = {"user": NOBODY, "group": NOBODY, "extra_groups": [os.getegid()]}
    pipes = {"capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run(command, cwd=berth.folder, **who, **pipes)


def nobodys_berth(berth, *arguments):
    """A copy, as the build may lie in a private folder."""
    copy = berth.folder / "berth"
    if not copy.exists():
        shutil.copy(berth.program, copy)
    return as_nobody(berth, copy, *arguments)


def files_that_nobody_finds(berth, test):
    return as_nobody(berth, "find", "out", "!", "-type", "l", test).stdout.split()


@contextmanager
def being_nobody():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def start_gate(berth, *options):
    run = berth.start(GATE, "--slots-per-node", "2", *options, n=None)
    berth.number_in("started")
    return run


def drain(berth, run):
    run.send_signal(signal.SIGUSR1)
    berth.finish(run, 75)


def write(path, text, mode):
    path.write_text(text)
    path.chmod(mode)


@both_umasks
def test_he_may_watch_a_run_but_write_nothing_until_it_is_shared(berth):
    (berth.out / "requests").mkdir(parents=True)
    (berth.out / "requests").chmod(0o777)
    run = start_gate(berth)
    write(berth.folder / "his.toml", job("his", "umask > mask"), 0o644)
    write(berth.folder / "private.toml", job("private", "true"), 0o600)
    os.chown(berth.folder / "private.toml", NOBODY, NOBODY)

    assert "out: running" in nobodys_berth(berth, "status", "out").stdout
    assert "ask the run's owner" in nobodys_berth(berth, "submit", "out", "his.toml").stderr
    assert nobodys_berth(berth, "cancel", "out", "--all").returncode == 2
    assert files_that_nobody_finds(berth, "-writable") == []

    (berth.out / "requests").chmod(0o770)
    assert "is private" in nobodys_berth(berth, "submit", "out", "private.toml").stderr
    assert nobodys_berth(berth, "submit", "out", "his.toml").stdout == "queued 1 job\n"
    (berth.folder / "open").touch()
    berth.finish(run)
    assert (berth.folder / "mask").read_text() == subprocess.getoutput("umask") + "\n"


@both_umasks
@pytest.mark.parametrize("private", ["jobs.toml", "points.csv"])
def test_he_can_read_nothing_that_came_of_a_private_file(berth, private):
    jobs = job("a", "echo {x} | tee {job_dir}/copy", sweep="points.csv")
    (berth.folder / "jobs.toml").write_text(jobs)
    (berth.folder / "points.csv").write_text("x\nmine\n")
    (berth.folder / private).chmod(0o600)
    berth.out.mkdir()

    berth.run(jobs, n=None)
    berth("report", "out", "--out", "out/report.txt")

    assert files_that_nobody_finds(berth, "-readable") == ["out"]


def test_a_private_run_stays_shared_once_its_owner_has_shared_it(berth):
    write(berth.folder / "jobs.toml", GATE, 0o600)
    start_gate(berth)
    subprocess.run(
        "chmod g+rX out out/run.*; chmod g+rwx out/requests",
        shell=True,
        cwd=berth.folder,
        check=True,
    )

    for name in ("first", "second"):
        write(berth.folder / "his.toml", job(name, "true"), 0o644)
        submitted = nobodys_berth(berth, "submit", "out", "his.toml")
        assert submitted.stdout == "queued 1 job\n", submitted.stderr


def test_he_cannot_read_what_a_job_with_a_secret_printed(berth):
    command = ["sh", "-c", "echo $2 | tee $BERTH_JOB_DIR/copy", "sh", "--api-key", "mine"]

    berth("run", "--out", "out", "--profile", "none", "--", *command)

    assert berth.log("sh") == "mine\n"
    assert as_nobody(berth, "grep", "-rl", "mine", "out").stdout == ""
    assert "out/run.h5" in files_that_nobody_finds(berth, "-readable")


def test_he_cannot_read_an_inherited_secret_that_a_job_printed(berth):
    berth.env["OPENAI_API_KEY"] = "inherited"

    berth.run(job("a", "echo $OPENAI_API_KEY"), n=None)

    assert berth.log("a") == "inherited\n"
    assert as_nobody(berth, "grep", "-rl", "inherited", "out").stdout == ""


def test_a_default_access_list_lets_him_read_but_not_write(berth):
    anyone = 2**32 - 1
    owner, him, group, mask, others = 1, 2, 4, 16, 32
    entries = [(owner, 7, anyone), (him, 7, NOBODY), (group, 7, anyone), (mask, 7, anyone)]
    packed = [struct.pack("<HHI", *entry) for entry in [*entries, (others, 0, anyone)]]
    try:
        os.setxattr(berth.folder, "system.posix_acl_default", b"\2\0\0\0" + b"".join(packed))
    except OSError:
        pytest.skip("the file system has no access lists")

    berth("run", "--out", "out", "--profile", "none", "--", "true")
    berth("run", "--out", "out", "--profile", "none", "--resume", "--", "true")

    assert files_that_nobody_finds(berth, "-writable") == []
    assert "out/run.h5" in files_that_nobody_finds(berth, "-readable")


def test_a_file_for_one_group_is_not_shown_to_another(berth):
    for out, group, readers in [("ours", os.getegid(), 0o040), ("theirs", NOBODY, 0)]:
        write(berth.folder / "jobs.toml", job("a", "true"), 0o640)
        os.chown(berth.folder / "jobs.toml", 0, group)

        berth("run", "jobs.toml", "--out", out, "--profile", "none")

        assert (berth.folder / out / "run.h5").stat().st_mode & 0o077 == readers


def test_a_private_submission_closes_the_run_for_its_later_legs_too(berth):
    run = start_gate(berth)
    write(berth.folder / "more.toml", job("more", "echo $A", env={"A": "mine"}), 0o600)
    assert "out/run.journal" in files_that_nobody_finds(berth, "-readable")

    berth("submit", "out", "more.toml")
    drain(berth, run)
    (berth.folder / "open").touch()
    berth.run(GATE, "--resume", n=None)

    assert as_nobody(berth, "grep", "-rlE", "more|mine", "out").stdout == ""
    assert (berth.out / "run.h5").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        ("mkdir open/out", "belongs to another user"),
        ("ln -s ../mine open/out", "belongs to another user"),
        ("mkdir -m 777 open/out/requests", "requests: belongs to another user"),
        ("ln -s ../../mine/file open/out/.reserve", ".reserve: belongs to another user"),
    ],
    ids=["folder", "link", "requests", "link inside"],
)
def test_what_he_made_is_refused_and_left_untouched(berth, plant, message):
    for folder in ("mine", "open", *(["open/out"] if "out/" in plant else [])):
        (berth.folder / folder).mkdir()
        (berth.folder / folder).chmod(0o777)
    assert as_nobody(berth, "sh", "-c", plant).returncode == 0
    berth.out = berth.folder / "open/out"
    before = list(berth.out.iterdir())

    assert message in berth.run(job("a", "true"), n=None, status=2).stderr
    assert list(berth.out.iterdir()) == before
    assert list((berth.folder / "mine").iterdir()) == []


def test_a_folder_that_is_for_everyone_keeps_its_mode(berth):
    berth.out.mkdir()
    berth.out.chmod(0o1777)

    assert "a new folder inside it" in berth.run(job("a", "true"), n=None, status=2).stderr
    assert berth.out.stat().st_mode & 0o7777 == 0o1777


def test_a_run_that_he_could_have_written_is_resumed_only_by_the_remedy_given(berth):
    drain(berth, start_gate(berth))
    (berth.folder / "open").touch()
    subprocess.run(["chmod", "-R", "g+w", berth.out], check=True)
    planted = "out/logs/gate/attempt-1.rank-0.out"
    assert as_nobody(berth, "ln", "-s", berth.folder / "victim", planted).returncode == 0

    refusal = berth.run(GATE, "--resume", n=None, status=2).stderr
    subprocess.run(re.search(r"chmod -R \S+ \S+", refusal)[0].split(), check=True)
    assert planted in berth.run(GATE, "--resume", n=None, status=2).stderr
    (berth.folder / planted).unlink()
    berth.run(GATE, "--resume", n=None)

    assert not (berth.folder / "victim").exists()


@pytest.mark.parametrize("listen", ["127.0.0.1", "::1"])
def test_a_service_answers_its_owner_and_whoever_has_its_token(berth, listen):
    if listen == "::1" and "lo" not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("there is no IPv6 loopback")
    service = Service(berth, service_file(doubler(), listen=listen))
    service.host = listen
    token = {"Authorization": "Bearer " + (berth.out / "token").read_text().strip()}
    request = request_of([1, 2])

    assert service.infer(request)[0] == 200
    assert service.infer(request, {"Authorization": "Bearer wrong"})[0] == 401
    with being_nobody():
        assert service.infer(request)[0] == service.send("/v2/health/live")[0] == 401
        assert service.infer(request, token)[0] == 200
    assert "out/token" not in files_that_nobody_finds(berth, "-readable")
    assert "its token" in nobodys_berth(berth, "load", "out", "--rate", "9").stderr
    assert service.load("--rate", 100, "--duration", 0.2)["answered"] > 0
    assert files_that_nobody_finds(berth, "-writable") == []


def test_he_does_not_pass_for_root_by_hanging_up_at_once(berth):
    service = Service(berth, service_file(doubler()))
    body = json.dumps(request_of([1, 2]))
    request = f"POST /v2/models/m/infer HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}"

    service.process.send_signal(signal.SIGSTOP)
    with being_nobody(), socket.create_connection(("127.0.0.1", service.port)) as connection:
        connection.sendall(request.encode())
    service.process.send_signal(signal.SIGCONT)

    assert service.infer(request_of([1, 2]))[0] == 200
    assert service.stop()["requests"] == 1


def test_his_idle_connections_do_not_crowd_out_the_owners(berth):
    limited = berth.folder / "limited"
    write(limited, f'#!/bin/sh\nulimit -n 300; exec {berth.program} "$@"\n', 0o755)
    berth.program = limited
    service = Service(berth, service_file(doubler()))

    def status_on(connection):
        connection.request("GET", "/v2")
        with connection.getresponse() as response:
            response.read()
            return response.status

    with closing(service.connect()) as owners, ExitStack() as stack:
        assert status_on(owners) == 200
        with being_nobody():
            address = ("127.0.0.1", service.port)
            his = [stack.enter_context(socket.create_connection(address)) for _ in range(200)]
        his[0].settimeout(PATIENCE)
        assert his[0].recv(1) == b""
        assert status_on(owners) == 200


def test_no_token_is_sent_to_him_if_he_takes_a_replicas_port(berth):
    text = service_file(variant("v", command="echo {port} > port; exec sleep 99", retries=0))
    (berth.folder / "service.toml").write_text(text)
    serving = berth.spawn([berth.program, "serve", "service.toml", "--profile", "none"])
    port = berth.number_in("port")

    with being_nobody():
        his = socket.create_server(("127.0.0.1", port))
    with his:
        assert f"another user (uid {NOBODY}) listens" in berth.finish(serving, 1).stderr

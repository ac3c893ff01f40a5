"""berth run -- COMMAND, with real pipes, terminals, tqdm, pdb and bash."""

import json
import os
import pty
import random
import re
import shlex
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from harness import PATIENCE, is_running, wait_until
from terminal import Terminal
from test_launchers import mpich  # noqa: F401 (fixture)

MPIRUN = ["mpirun", "--oversubscribe", "-n", "2"]
MPICH = ["mpiexec.mpich", "-n", "2"]
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
CORES = len(os.sched_getaffinity(0))

either_way = pytest.mark.parametrize("launcher", [[], MPIRUN], ids=["alone", "mpirun"])


def attached(berth, *command, options=()):
    return [berth.program, "run", "--out=out", "--name=a", *options, "--", *command]


def shell(berth, script, *options):
    return attached(berth, "sh", "-c", script, options=options)


def python(berth, script, *options):
    return attached(berth, sys.executable, "-c", script, options=options)


def piped(berth, command, data=b"", status=0):
    done = subprocess.run(
        command, cwd=berth.folder, env=berth.env, input=data, capture_output=True, timeout=PATIENCE
    )
    assert done.returncode == status, done.stderr
    return done


def state(berth):
    return json.loads(berth("status", "out", "--format=json").stdout)["state"]


def on_another_node(berth, command):
    """Only the second worker has a GPU."""
    first = ["env", "BERTH_NODE_NAME=first", *command]
    second = ["env", "BERTH_NODE_NAME=second", "FAKE_GPUS=Fake,1,16,250,counter", *command]
    return ["mpirun", "--oversubscribe", "-n", "1", *first, ":", "-n", "1", *second]


@either_way
def test_pipes_carry_every_byte_apart_and_berth_adds_two_lines(berth, launcher):
    data = random.Random(1).randbytes(300_000)

    done = piped(berth, [*launcher, *shell(berth, "cat; printf oops >&2")], data)

    assert done.stdout == data
    assert (berth.out / "logs/a/attempt-0.rank-0.out").read_bytes() == data
    assert berth.log("a", ending="err") == "oops"
    assert re.fullmatch(
        r"oops\nberth: a succeeded after .* kWh .*\nberth: .* see berth report out\n",
        done.stderr.decode(),
    )


def test_a_rank_on_another_node_is_attached_too(berth):
    script = 'read word; echo "$word on $BERTH_NODE"; seq 100000'
    command = on_another_node(berth, shell(berth, script, "--profile=none"))

    lines = piped(berth, command, b"hello\n").stdout.decode().splitlines()

    assert lines == ["hello on second", *map(str, range(1, 100001))]


def test_json_has_standard_output_to_itself(berth):
    done = piped(berth, shell(berth, "echo said", "--format=json"))

    assert json.loads(done.stdout)["jobs"][0]["state"] == "succeeded"
    assert done.stderr.startswith(b"said\nberth: a succeeded")
    assert berth.log("a") == "said\n"


def test_a_retry_is_attached_and_a_failure_is_named(berth):
    done = piped(
        berth, shell(berth, "cat; echo try $BERTH_ATTEMPT; exit 3", "--retries=1"), status=1
    )

    assert done.stdout == b"try 0\ntry 1\n"
    retry, end, _ = done.stderr.decode().splitlines()
    assert "tried again" in retry
    assert re.match(r"berth: a failed after .*: rank 0 on .* exited with code 3", end)


def test_only_rank_0_is_attached_but_another_ranks_failure_is_shown(berth):
    script = "[ $RANK = 0 ] && exec sleep 99; cat; echo hidden; echo broken >&2; exit 4"
    command = shell(berth, script, "--ranks=2", "--slots-per-node=2", "--profile=none")

    done = piped(berth, command, b"for rank 0", status=1)

    assert done.stdout == b""
    assert b"out/logs/a/attempt-0.rank-1.err\n    | broken\n" in done.stderr
    assert berth.log("a", rank=1) == "hidden\n"


def test_a_reader_that_waits_holds_nothing_up_and_loses_nothing(berth):
    run = berth.spawn(shell(berth, "seq 1000000; seq 100000 >&2; echo 1 > done"))
    berth.number_in("done")
    wait_until(lambda: state(berth) == "finished")

    done = berth.finish(run)

    assert done.stdout.split() == [str(number) for number in range(1, 1000001)]
    assert done.stderr.splitlines()[:-2] == [str(number) for number in range(1, 100001)]


@either_way
def test_a_flood_is_not_kept_in_memory_and_a_signal_ends_the_wait_for_its_reader(berth, launcher):
    run = berth.spawn(
        [*launcher, *shell(berth, "head -c 150000000 /dev/zero; echo 1 > done; sleep 99")]
    )
    berth.number_in("done")
    status = Path(f"/proc/{run.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 100_000

    run.send_signal(signal.SIGUSR1)

    assert run.wait(PATIENCE) == 75
    (berth.out / "logs/a/attempt-0.rank-0.out").unlink()


@pytest.mark.parametrize("launcher", [[], MPIRUN, MPICH], ids=["alone", "mpirun", "mpich"])
def test_a_closed_reader_does_not_end_the_job(berth, request, launcher):
    if launcher == MPICH:
        request.getfixturevalue("mpich")
    command = shlex.join(map(str, [*launcher, *shell(berth, "seq 500000")]))

    done = piped(berth, ["bash", "-o", "pipefail", "-c", f"{command} | head -1"])

    assert done.stdout == b"1\n"
    assert berth.log("a").endswith("\n500000\n")


def test_an_endless_flood_that_nobody_reads_gets_sigpipe(berth):
    done = piped(berth, ["sh", "-c", '"$@" | head -1', "sh", *attached(berth, "yes", 999 * "y")])

    assert b"was killed by SIGPIPE" in done.stderr
    (berth.out / "logs/a/attempt-0.rank-0.out").unlink()


def test_a_wrappers_pipe_and_a_closed_input_are_respected(berth):
    wrapper = ["sh", "-c", '"$@" <&- 2>&1 | tr a-z A-Z', "sh"]

    done = piped(berth, [*MPIRUN, *wrapper, *shell(berth, "cat; echo quiet")])

    assert done.stdout.startswith(b"QUIET\nBERTH: A SUCCEEDED")


@pytest.mark.skipif(CORES < 2, reason="there is only one core")
@pytest.mark.parametrize(
    ("launcher", "options", "parts"),
    [
        ([], [], 1),
        (MPIRUN, [], 1),
        ([], ["--ranks=2"], 2),
        ([], ["--slots-per-node=2"], 2),
        ([], ["--cpus=1"], CORES),
    ],
)
def test_the_command_shares_all_the_cores_among_its_ranks(berth, launcher, options, parts):
    script = "echo $(env -u OMP_NUM_THREADS nproc) $OMP_NUM_THREADS"
    done = piped(berth, [*launcher, *shell(berth, script, "--profile=none", *options)])

    cpus, threads = map(int, done.stdout.split())
    threads_a_core = cpus // threads
    assert threads == max(1, CORES // threads_a_core // parts)


@either_way
def test_pdb_and_tqdm_work_at_a_terminal(berth, launcher):
    script = "import tqdm\nfor x in tqdm.trange(3): pass\nbreakpoint()\nprint('x is', x)"
    terminal = Terminal(berth, [*launcher, *python(berth, script), "--output_dir=its-own"])
    terminal.expect("(Pdb) ")
    terminal.type("x = 6 * 8\x7f7\r")
    terminal.expect("(Pdb) ")
    terminal.type("c\r")
    text = terminal.finish()

    assert len(re.search(r"\r(100%.*)\n", text)[1]) in (59, 60)
    assert re.search(r"\(Pdb\) c\nx is 42\nberth: a succeeded.*\nberth: .*\n$", text)
    assert berth.log("a").endswith("(Pdb) c\nx is 42\n")
    assert b"\r\n" not in (berth.out / "logs/a/attempt-0.rank-0.out").read_bytes()


@pytest.mark.parametrize("place", ["alone", "another node"])
def test_bash_has_job_control_a_window_and_its_keys(berth, place):
    command = attached(berth, "env", "PS1=> ", "bash", "--norc", options=["--profile=none"])
    terminal = Terminal(berth, command if place == "alone" else on_another_node(berth, command))
    terminal.expect("> ")
    terminal.type("stty size\r")
    terminal.expect("24 60\n")
    terminal.resize(30, 100)
    terminal.type("stty size; sh -c 'echo $((6 * 7)); exec sleep 99'\r")
    terminal.expect("30 100\n42\n")
    terminal.type(CTRL_C)
    terminal.expect("> ")
    terminal.type("echo status $?\r")
    terminal.expect("status 130\n")
    terminal.expect("> ")
    terminal.type(CTRL_D)

    assert "job control" not in terminal.finish()


@either_way
def test_ctrl_c_reaches_the_job_and_stops_the_run_with_no_retry(berth, launcher):
    script = "import time; print('ready'); time.sleep(99)"
    terminal = Terminal(berth, [*launcher, *python(berth, script, "--retries=3")])
    terminal.expect("ready\n")
    terminal.type(CTRL_C)
    text = terminal.finish(75)

    assert text.count("ready\n") == 1
    assert re.search(r"KeyboardInterrupt\nberth: a was interrupted.*\n.*--resume\n", text)


@pytest.mark.parametrize(("options", "keys"), [([], 3 * CTRL_C), (["--checkpoints"], CTRL_C)])
def test_ctrl_c_lets_a_job_save_if_it_checkpoints_or_ignores_the_key(berth, options, keys):
    child = "trap 'sleep 0.2; echo saved; exit' TERM; echo ready; while :; do sleep 0.05; done"
    script = f"trap '' INT; sh -c {shlex.quote(child)}; true"
    terminal = Terminal(berth, shell(berth, script, *options))
    terminal.expect("ready\n")
    terminal.type(keys)

    assert "saved\nberth: a was interrupted" in terminal.finish(75)


@either_way
def test_ctrl_c_ends_a_flood_at_a_terminal(berth, launcher):
    terminal = Terminal(berth, [*launcher, *attached(berth, "yes", 999 * "y")])
    terminal.expect("y\ny")
    terminal.type(CTRL_C)

    assert "a was interrupted" in terminal.finish(75)


def test_pdb_reads_the_terminal_while_its_output_is_piped(berth):
    command = shlex.join(map(str, python(berth, "breakpoint(); print('after')")))
    terminal = Terminal(berth, ["sh", "-c", f"{command} | cat"])
    terminal.expect("(Pdb) ")
    assert terminal.modes() == terminal.first_modes
    terminal.type("c\r")

    assert "after\n" in terminal.finish()


def test_errors_that_are_redirected_stay_off_the_terminal(berth):
    script = "[ -t 0 -a -t 1 -a ! -t 2 ] && cat && echo oops >&2"
    terminal = Terminal(berth, shell(berth, script), stderr=subprocess.PIPE)
    wait_until(lambda: terminal.modes() != terminal.first_modes)
    terminal.type("line\r" + CTRL_D)

    assert terminal.finish() == "line\nline\n"
    assert terminal.process.stderr.read().startswith(b"oops\nberth: ")


@either_way
def test_the_terminal_is_restored_after_a_kill(berth, launcher):
    mark = ["sh", "-c", 'echo $$ > "berth-${OMPI_COMM_WORLD_RANK:-0}"; exec "$@"', "sh"]
    command = [*launcher, *mark, *shell(berth, "echo $$ > job; exec sleep 99")]
    terminal = Terminal(berth, ["sh", "-c", '"$@"; echo over; read line', "sh", *command])
    job = berth.number_in("job")
    assert terminal.modes() != terminal.first_modes

    os.kill(berth.number_in("berth-0"), signal.SIGKILL)

    terminal.expect("over\n")
    wait_until(lambda: terminal.modes() == terminal.first_modes and not is_running(job))
    terminal.type("\r")
    terminal.finish()


def test_a_shell_ends_when_the_terminal_hangs_up(berth):
    master, slave = pty.openpty()
    command = attached(berth, "env", "PS1=> ", "bash", "--norc", options=["--grace=1h"])
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    run = subprocess.Popen(["setsid", "-c", *command], cwd=berth.folder, env=berth.env, **streams)
    berth.started.append(run)
    os.close(slave)
    wait_until(lambda: "> " in berth.log("a"))

    os.close(master)

    assert run.wait(PATIENCE) in (0, 75)


def test_berth_runs_in_the_background_and_obeys_fg_and_ctrl_z(berth):
    script = 'echo "$0 ready"; while read line; do echo "got $line"; done'
    command = shlex.join(map(str, shell(berth, script)))
    terminal = Terminal(berth, ["env", "PS1=> ", "bash", "--norc"])
    terminal.type(command + " &\r")
    terminal.expect("sh ready\n")
    terminal.type("jobs\r")
    terminal.expect("Running")

    for word in ("one", "two"):
        terminal.type("fg\r")
        terminal.expect("done'")
        terminal.type(word + "\r")
        terminal.expect(f"got {word}\n")
        terminal.type(CTRL_Z)
        terminal.expect("Stopped")
        terminal.expect("> ")

    terminal.type("fg; exit\r")
    terminal.expect("done'")
    wait_until(lambda: not terminal.modes()[3] & termios.ISIG)
    terminal.type(CTRL_D)
    assert "a succeeded" in terminal.finish()


@pytest.mark.parametrize(("mpi", "launcher"), [("open_mpi_5", MPIRUN), ("mpich", MPICH)])
def test_other_mpis_pass_the_terminal_on(berth, request, mpi, launcher):
    request.getfixturevalue(mpi)
    command = shell(berth, '[ -t 0 -a -t 1 ] && echo ready && read line && echo "got $line"')
    terminal = Terminal(berth, [*launcher, *command])
    terminal.expect("ready\n")
    terminal.type("x\r")

    assert "x\ngot x\nberth: a succeeded" in terminal.finish()

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 120


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def job(name, command=None, **keys):
    keys = {"name": name, **({"command": command} if command else {}), **keys}
    lines = [f"{key.rstrip('_')} = {toml(value)}\n" for key, value in keys.items()]
    return "[[job]]\n" + "".join(lines)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Berth:
    """One test's folder, with its job file and its run in `out`."""

    def __init__(self, build, folder):
        self.build = build
        self.folder = folder
        self.out = folder / "out"
        self.program = build / "bin" / "berth"
        self.started = []
        self.env = {
            **os.environ,
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "BERTH_NVML_LIBRARY": str(build / "tests" / "libfake_nvml.so"),
            "BERTH_SYSFS_ROOT": str(folder / "sys"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS"):
            self.env.pop(name, None)

    def command_to_run(self, jobs, *options, profile="none"):
        (self.folder / "jobs.toml").write_text(jobs)
        command = [self.program, "run", "jobs.toml", "--out", self.out, *options]
        return [*command, "--profile", profile] if profile else command

    def start(self, jobs, *options, n=2, nodes=None, profile="none"):
        """With n=None there is no launcher. `nodes` maps names of nodes to their workers."""
        return self.launch(self.command_to_run(jobs, *options, profile=profile), n, nodes)

    def launch(self, command, n=2, nodes=None):
        if nodes:
            parts = [
                [":", "-n", str(count), "env", f"BERTH_NODE_NAME={name}", *command]
                for name, count in nodes.items()
            ]
            command = ["mpirun", "--oversubscribe", *[word for part in parts for word in part][1:]]
        elif n:
            command = ["mpirun", "--oversubscribe", "-n", str(n), *command]
        return self.spawn(command)

    def spawn(self, command, own_group=False):
        """`own_group` is for a command that passes no signal on to what it starts."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(
            subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.env,
                text=True,
                start_new_session=own_group,
                **pipes,
            )
        )
        return self.started[-1]

    @staticmethod
    def send(process, number):
        if os.getpgid(process.pid) == process.pid:
            os.killpg(process.pid, number)
        else:
            process.send_signal(number)

    @staticmethod
    def finish(process, status=0):
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert process.returncode == status, stderr + stdout
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def run(self, jobs, *options, status=0, **launch):
        return self.finish(self.start(jobs, *options, **launch), status)

    def __call__(self, *arguments, status=0):
        return self.finish(self.spawn([self.program, *arguments]), status)

    def report(self, *options):
        return json.loads(self("report", self.out, "--format", "json", *options).stdout)

    def jobs(self):
        return {entry["name"]: entry for entry in self.report()["jobs"]}

    def table(self, name):
        with h5py.File(self.out / "run.h5") as record:
            return record[name][:]

    def log(self, name, rank=0, attempt=0, ending="out"):
        """An empty log has been removed."""
        path = self.out / "logs" / name / f"attempt-{attempt}.rank-{rank}.{ending}"
        return path.read_text() if path.exists() else ""

    def number_in(self, name):
        """Waits for a job to write a number to that file."""
        path = self.folder / name
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
        return int(path.read_text())

    def end_what_was_started(self):
        for process in self.started:
            if process.poll() is None:
                self.send(process, signal.SIGTERM)
                process.communicate(timeout=PATIENCE)

"""berth as a centre installs it, and a user's first minutes."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import PATIENCE, ROOT, job


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def build(request):
    return (ROOT / request.config.getoption("--build")).resolve()


@pytest.fixture(scope="module")
def tree(build, tmp_path_factory):
    """Installed in one place, and moved to another."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved é")


def test_a_moved_tree_trains_and_loads_nothing_from_the_build(berth, build, tree):
    berth.program = tree / "bin/berth"

    berth.run(job("fit", workload="train", args="--generated 300 --epochs 1"), profile=None)

    parts = json.loads(berth("doctor", "--format", "json").stdout)["parts"]
    assert parts["CPU workloads"]["found"].startswith(str(tree))
    assert parts["ONNX Runtime"]["is_ok"] == (build / "bin/berth-workload-onnx").exists()
    for program in (tree / "libexec/berth").glob("*berth*"):
        loaded = re.findall(r"=> (.*) \(", run("ldd", program))
        # A conda prefix there is the machine's MPI and compiler.
        assert not [
            path for path in loaded if re.match(rf"{re.escape(str(build))}/(?!conda/)", path)
        ]


def test_the_relay_needs_none_of_the_clusters_libraries(tree):
    loaded = run("ldd", tree / "libexec/berth/berth-relay")
    assert not re.findall("hdf5|hwloc|libmpi|absl|unistring", loaded)


def test_every_command_has_a_man_page_that_renders(tree):
    needs("man")
    pages = sorted((tree / "share/man/man1").iterdir())
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", run(tree / "bin/berth", "--help"), re.M)

    assert {page.stem for page in pages} == {
        "berth",
        *("berth-" + c.replace(" ", "-") for c in commands),
    }
    assert "--qos-ms" in run("man", "--local-file", tree / "share/man/man1/berth-size.1")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("se", "serve"),
        ("simulate ca", "carbon"),
        ("simulate serve --po", "--pool"),
        ("run --dr", "--dry-run"),
    ],
)
def test_bash_completes_commands_and_options(tree, typed, offered):
    script = f"""source "$0"; COMP_WORDS=(berth {typed}); COMP_CWORD={len(typed.split())}
        _berth; echo "${{COMPREPLY[@]}}" """

    assert (
        run("bash", "-c", script, tree / "share/bash-completion/completions/berth")
        == offered + "\n"
    )


def test_the_module_file_puts_it_on_the_path(tree, tmp_path):
    init = "/usr/share/modules/init/bash"
    if not os.access(init, os.R_OK):
        pytest.skip("Environment Modules is not installed")
    script = f'source {init}; module use "$0"; module load berth; berth --version'

    printed = run("bash", "-c", script, tree / "share/modulefiles", cwd=tmp_path)

    assert printed == run(tree / "bin/berth", "--version")


def test_another_project_links_the_policies_and_the_step_client(berth, build, tree):
    cache = (build / "CMakeCache.txt").read_text()
    if re.search(r"^BERTH_SANITIZE:STRING=.", cache, re.M):
        pytest.skip("the libraries need a sanitizer's runtime")
    compiler = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.*)", cache, re.M)[1]
    made = berth.folder / "made"
    options = [f"-DCMAKE_PREFIX_PATH={tree}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    run("cmake", "-S", ROOT / "examples/cmake", "-B", made, *options)
    run("cmake", "--build", made)

    berth.run(job("mine", [str(made / "my_job")]), n=None)

    assert len(berth.table("steps")) == 3
    assert berth.jobs()["mine"]["metrics"]["rank"] == 2


def test_the_packages_hold_the_tree_and_name_what_they_need(berth, build):
    needs("dpkg-shlibdeps", "file")
    if (build / "conda").exists() or "CONDA_PREFIX" in os.environ:
        pytest.skip("a .deb needs Debian's own libraries")
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", berth.folder)
    (deb,), (tarball,) = berth.folder.glob("*.deb"), berth.folder.glob("*.tar.gz")
    run("dpkg-deb", "--extract", deb, berth.folder / "root")
    run("tar", "-xf", tarball, "-C", berth.folder)

    assert {"openmpi-bin", "libopenmpi3"} <= set(
        re.split("[, ]", run("dpkg-deb", "--field", deb, "Depends").strip())
    )
    for prefix in ("root/usr", tarball.name.removesuffix(".tar.gz")):
        assert "missing" not in run(berth.folder / prefix / "bin/berth", "doctor")


def test_the_python_package_installs_from_a_wheel_and_from_git(berth):
    needs("git")
    pytest.importorskip("pip")
    clone = shutil.copytree(ROOT / "python", berth.folder / "repository/python").parent
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "all"]):
        run(*git, *step)
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", "-w", berth.folder, f"git+{clone.as_uri()}#subdirectory=python")
    (wheel,) = berth.folder.glob("*.whl")
    run(*pip, "install", "--no-deps", "--target", berth.folder / "site", wheel)

    code = f"import berth; print(len(berth.load('{ROOT}/tests/data/record-v1').jobs))"
    assert run(sys.executable, "-c", code, cwd=berth.folder / "site") == "4\n"
    assert berth("--version").stdout == f"berth {wheel.name.split('-')[1]}\n"


def test_the_doctor_names_what_it_finds_and_what_to_do_about_the_rest(berth):
    berth.env["FAKE_GPUS"] = "Tesla T4,0,16,70,counter;"

    parts = json.loads(berth("doctor", "--format", "json").stdout)["parts"]

    assert "Open MPI" in parts["MPI"]["found"]
    assert "1 x Tesla T4" in parts["GPUs"]["found"]
    assert parts["gpu meter"]["is_ok"]
    assert "powercap" in parts["cpu meter"]["remedy"]
    assert all(part["remedy"] for part in parts.values() if not part["is_ok"])


def test_the_doctor_fails_a_program_that_has_lost_its_helpers(berth):
    berth.program = shutil.copy(berth.program, berth.folder)

    assert "install berth again" in berth("doctor", status=1).stdout

"""The lint's check of the architecture, on small trees that break one rule each."""

import subprocess
import sys

import pytest
from harness import ROOT

POINT = "namespace {} {{\nstruct Point {{\n}};\n}}\n"


def check(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, ROOT / "scripts/check_architecture.py", *files]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def includes(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


def test_a_tree_that_keeps_the_rules_passes(tmp_path):
    done = check(
        tmp_path,
        {
            "policies/core/a.hpp": POINT.format("berth"),
            "base/a.hpp": includes("policies/core/a.hpp"),
            "record/rows/a.hpp": includes("base/a.hpp") + POINT.format("berth::record"),
            "runtime/jobs/a.cpp": includes("record/rows/a.hpp", "wire/http/a.hpp")
            + '// stderr\nauto a = \'"\', b = "stdout", c = R"(" stderr\n)";\n'
            + "dup2(log, STDERR_FILENO); snprintf(a, 1, b);",
            "runtime/relay_main.cpp": 'std::fputs("no", stderr);',
            "launcher/a.cpp": "#include <toml++/toml.h>\nfmt::print(text);",
            "tests/a.cpp": includes("launcher/a.hpp") + "std::cout << 1;",
        },
    )

    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (
            {
                "runtime/a/x.cpp": includes("runtime/b/x.hpp"),
                "runtime/b/y.cpp": includes("runtime/a/y.hpp"),
            },
            "runtime/a -> runtime/b -> runtime/a\n    runtime/a/x.cpp:1 includes runtime/b/x.hpp",
        ),
        (
            {
                "base/x.hpp": includes("base/b/x.hpp"),
                "base/b/x.hpp": includes("../c/x.hpp"),
                "base/c/x.hpp": includes("base/y.hpp"),
            },
            "base -> base/b -> base/c -> base",
        ),
        ({"record/a.cpp": includes("analysis/b.hpp")}, "record/a.cpp:1: record may not include"),
        ({"policies/a.cpp": includes("base/b.hpp")}, "policies may not include base"),
        ({"workloads/a.cpp": includes("runtime/b.hpp")}, "workloads may not include runtime"),
        ({"launcher/a.cpp": includes("tests/b.hpp")}, "launcher may not include tests"),
        ({"runtime/a.cpp": "#include <toml++/toml.h>"}, "may not read TOML or options"),
        ({"base/a.cpp": "#include <boost/program_options.hpp>"}, "may not read TOML or options"),
        ({"runtime/a.cpp": '/*\n*/ fmt::print("a");'}, "runtime/a.cpp:2: runtime may not print"),
        ({"record/a.cpp": "std::fputs(text, stderr);"}, "record may not print"),
        ({"analysis/a.cpp": "std::cout << 1'000 << 'a';"}, "analysis may not print"),
        ({"policies/a.cpp": 'std::printf("a");'}, "policies may not print"),
        ({"wire/a.cpp": "::write(STDOUT_FILENO, text, 1);"}, "wire may not print"),
        (
            {
                "base/a.hpp": POINT.format("berth::inline base"),
                "policies/a.hpp": POINT.format("berth"),
            },
            "policies/a.hpp:2: berth::Point is also defined at base/a.hpp:2",
        ),
        ({"attic/a.cpp": ""}, "attic: is no known room"),
    ],
)
def test_a_broken_rule_is_named_once(tmp_path, files, fault):
    done = check(tmp_path, files)

    assert done.returncode == 1
    assert fault in done.stderr
    assert len([line for line in done.stderr.splitlines() if not line.startswith(" ")]) == 1

import json

import pytest
from harness import job

NODES = {"a": 2, "b": 2}


def profile(berth, *compute_scores):
    places = [f"{node},{slot}" for node in NODES for slot in range(2)]
    rows = [f"{place},{score},1\n" for place, score in zip(places, compute_scores, strict=False)]
    (berth.folder / "p.csv").write_text("node,slot,score_compute,score_memory\n" + "".join(rows))
    return "p.csv"


def places(entry):
    return [f"{rank['node']}:{rank['slot']}" for rank in entry["ranks"]]


def test_the_sensitive_job_gets_the_good_node_as_the_dry_run_said(berth):
    jobs = job("calm", "true", ranks=2, class_="memory") + job(
        "keen", "true", ranks=2, class_="compute"
    )
    launch = {"nodes": NODES, "profile": profile(berth, 1, 1, 1, 1.4)}

    plan = json.loads(berth.run(jobs, "--dry-run", "--format", "json", **launch).stdout)
    text = berth.run(jobs, "--dry-run", **launch).stdout
    assert not berth.out.exists()
    berth.run(jobs, **launch)

    ran = berth.jobs()
    assert places(ran["keen"]) == ["a:0", "a:1"]
    for planned in plan["jobs"]:
        assert places(planned) == places(ran[planned["name"]])
        assert planned["reason"] == ran[planned["name"]]["placement_reason"]
        assert planned["reason"] in text


@pytest.mark.parametrize(("slow", "expected"), [(1.5, ["a:0", "a:1"]), (3, ["a:0", "b:0"])])
def test_a_job_spans_nodes_only_if_that_is_really_faster(berth, slow, expected):
    scores = profile(berth, 1, slow, 1, slow + 0.1)

    berth.run(job("x", "true", ranks=2, class_="compute"), nodes=NODES, profile=scores)

    assert places(berth.jobs()["x"]) == expected


def test_the_probe_scores_every_slot_against_the_median(berth):
    berth.run(job("x", "true"), n=5, profile=None)

    scores = berth.table("scores")
    assert set(scores["source"]) == {b"probe"}
    for name in (b"compute", b"memory"):
        of_class = sorted(scores[scores["job_class"] == name]["score"])
        assert len(set(of_class)) == 5
        assert of_class[2] == 1


def test_a_slot_without_a_row_is_named_and_probed(berth):
    result = berth.run(job("x", "true"), nodes=NODES, profile=profile(berth, 1, 1, 1))

    scores = berth.table("scores")
    assert "no row for b:1" in result.stderr
    assert set(scores[scores["source"] == b"probe"]["slot"]) == {3}


def test_a_published_profile_with_its_own_classes_is_accepted(berth, test_data):
    published = test_data / "placement" / "profile-64.csv"

    berth.run(job("x", "true", class_="A"), n=2, profile=published)

    assert set(berth.table("scores")["source"]) == {b"profile"}
    assert berth.jobs()["x"]["placement_reason"].startswith("A score")

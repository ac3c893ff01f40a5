"""`berth size` and the serving simulators."""

import csv
import json

import pytest

LATENCY = (
    "model,instance,batch,mean_ms\nnet,gpu,1,4.5\nnet,gpu,2,10\nnet,cpu é,1,8\nnet,cpu é,2,40\n"
)
PRICES = "instance,usd_per_hour\ngpu,1\ncpu é,0.2\n"
BATCHES = "batch,probability\n1,0.8\n2,0.2\n"


def as_a_german_spreadsheet(text):
    header, *rows = text.replace(",", ";").replace(".", ",").splitlines()
    return "\r\n".join(["Messung;;", "", header.upper(), *rows, ";;", ""]).encode("utf-16")


def tables(berth, save=str.encode, **others):
    texts = {"latency": LATENCY, "prices": PRICES, "batches": BATCHES} | others
    for name, text in texts.items():
        (berth.folder / f"{name}.csv").write_bytes(save(text))
    return [".", "--qos-ms", "25", "--requests", "2000"]


def result_of(berth, *arguments, status=0):
    return json.loads(berth(*arguments, "--format", "json", status=status).stdout)


def test_a_mixed_pool_is_cheaper_than_gpus_alone_and_simulate_agrees(berth):
    options = [*tables(berth), "--whole-requests"]

    mixed = result_of(berth, "size", *options, "--rate", "400")

    alone = result_of(berth, "size", *options, "--rate", "400", "--types", "gpu")
    assert mixed["usd_per_hour"] < alone["usd_per_hour"]
    assert mixed["is_exhaustive"]
    assert 400 <= mixed["capacity_qps"] <= mixed["bound_qps"]
    pool = ",".join(map(str, mixed["pool"]))
    again = result_of(berth, "simulate", "serve", *options, "--pool", pool, "--rate", "400")
    assert again["on_time"] == pytest.approx(mixed["on_time"])


def test_a_budget_is_kept_and_one_that_buys_nothing_is_a_failure(berth):
    assert result_of(berth, "size", *tables(berth), "--budget", "2")["usd_per_hour"] <= 2
    assert result_of(berth, "size", *tables(berth), "--budget", "0.1", status=1)["pool"] is None


def test_tables_from_a_spreadsheet_give_the_same_pool(berth):
    clean = result_of(berth, "size", *tables(berth), "--rate", "400")

    assert (
        result_of(berth, "size", *tables(berth, as_a_german_spreadsheet), "--rate", "400") == clean
    )


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"latency": LATENCY + "net,gpu,3,fast\n"}, "latency.csv:6:"),
        ({"latency": LATENCY + "net,gpu,99999999,1\n"}, "65536 or less"),
        ({"prices": "instance,usd_per_hour\ngpu,1\n"}, 'has no price for "cpu é"'),
        ({"batches": "batch,probability\n1,0\n"}, "every probability is 0"),
    ],
    ids=["time", "batch", "price", "sizes"],
)
def test_a_bad_table_is_named(berth, others, message):
    assert message in berth("size", *tables(berth, **others), "--rate", "1", status=2).stderr


@pytest.mark.parametrize(("model", "qos_ms"), [("rm2", "350"), ("mtwnd", "25")])
def test_kaiross_capacity_and_the_bound_are_the_published_datas(berth, test_data, model, qos_ms):
    data = test_data / "serving"
    with (data / "reference.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if (row["suite"], row["model"]) == ("kairos", model)
        ]
    known = {(row["method"], row["metric"]): row for row in rows}
    capacity = known["kairos", "capacity"]

    result = result_of(
        berth,
        *["simulate", "serve", "--latency", data / "kairos_latency.csv", "--model", model],
        *["--batches", data / "batch_pmf.csv", "--suite", "kairos", "--qos-ms", qos_ms],
        *["--types", "g4dn.xlarge,c5n.2xlarge,r5n.large,t3.xlarge", "--pool", capacity["pool"]],
        *["--dispatch", "kairos", "--requests", "10000"],
    )

    assert result["capacity_qps"] == pytest.approx(float(capacity["value"]), rel=0.05)
    bound = float(known["whole_request_bound", "capacity_ceiling"]["value"])
    assert result["bound_qps"] == pytest.approx(bound, rel=1e-3)

"""The carbon plan, on Clover's accuracies and grids.

Clover published no times or powers by variant and slice, so they are modelled: a call's time on a
whole A100 grows with the variant's operations, a slice is slower by MISO's median, and a busy GPU
draws one power.
"""

import statistics
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.live import berth_json
from benchmarks.pools import rows_of, simulated

# For one image, from the EfficientNet paper (arXiv 1905.11946).
GIGAFLOPS = {"b1": 0.7, "b3": 1.8, "b5": 9.9, "b7": 37}
REPLICAS_ON = {"7g": 1, "3g": 2, "2g": 3, "1g": 7}
GPUS, IDLE_WATTS, BUSY_WATTS = 4, 38, 200
LOAD = ["--rate", "6", "--qos-ms", "1000", "--on-time", "0.95", "--whole-requests"]


def speed_of(size: str) -> float:
    times: dict[tuple[str, str], dict[str, float]] = {}
    for row in rows_of("miso_slice_step_time.csv"):
        times.setdefault((row["model"], row["batch"]), {})[row["slice"][:2]] = float(row["mean_ms"])
    return statistics.median(each["7g"] / each[size] for each in times.values() if size in each)


def write_tables(folder: Path) -> None:
    latency = ["model,instance,batch,mean_ms"]
    layouts = ["variant,accuracy,device,devices,replicas,instance,idle_watts,busy_watts"]
    for size, replicas in REPLICAS_ON.items():
        speed = speed_of(size)
        for row in rows_of("clover_accuracy.csv", app="efficientnet", in_search="1"):
            name = row["variant"]
            latency.append(f"{name},{size},1,{(50 + 7 * GIGAFLOPS[name]) / speed}")
            device = f"a100,{GPUS},{replicas},{size},{IDLE_WATTS},{BUSY_WATTS}"
            layouts.append(f"{name},{row['accuracy']},{device}")
    (folder / "latency.csv").write_text("\n".join(latency))
    (folder / "layouts.csv").write_text("\n".join(layouts))
    (folder / "batches.csv").write_text("batch,probability\n1,1\n")


def write_grid(path: Path, hourly: list[float]) -> None:
    start = datetime(2021, 1, 1, tzinfo=timezone.utc)
    rows = [
        f"{(start + timedelta(hours=hour)).isoformat()},{intensity}\n"
        for hour, intensity in enumerate(hourly)
    ]
    path.write_text("time,g_co2_per_kwh\n" + "".join(rows))


def plans(scratch: Path) -> Iterator[Figure]:
    write_tables(scratch)
    command: list[str | Path] = ["simulate", "carbon", scratch, "--carbon", scratch / "grid.csv"]
    for trace in ("ciso_march", "ciso_september"):
        hours = rows_of("carbon_intensity.csv", trace=trace)
        write_grid(scratch / "grid.csv", [float(row["g_co2_per_kwh"]) for row in hours])
        own, exhaustive, clover = berth_json(*command, *LOAD, "--method", "all")["results"]
        gap = exhaustive["score"] - own["score"]
        yield simulated(f"{trace}: score below exhaustive search's", gap, "", at_most=1e-12)
        for result in (own, exhaustive, clover):
            what = f"  {result['method']}, with a score of {result['score']:.5f}: trials"
            yield simulated(what, result["trials"], "")

        floor = berth_json(*command, *LOAD, "--accuracy-floor", "84")
        for name, result in [("a weight of 0.9", own), ("a floor of 84", floor)]:
            yield simulated(f"  {name}: mean accuracy", result["accuracy"], "%")
            for key, other in [("base", "the most accurate"), ("fixed", "a fixed mix as accurate")]:
                saving = 100 * (1 - result["co2_kg"] / result[f"{key}_co2_kg"])
                yield simulated(f"  {name}: CO2 saved on {other}", saving, "%")

    # What taking turns between lineups saves by itself. Equal hours would be read as one.
    write_grid(scratch / "grid.csv", [250 + 0.01 * (hour % 2) for hour in range(48)])
    flat = berth_json(*command, *LOAD, "--accuracy-floor", "84")
    saving = 100 * (1 - flat["co2_kg"] / flat["fixed_co2_kg"])
    yield simulated("a flat grid, a floor of 84: CO2 saved on a fixed mix", saving, "%")

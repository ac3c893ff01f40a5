"""Keeps one core busy for so many seconds under CodeCarbon, and prints its figures as JSON."""

import hashlib
import json
import os
import sys
import time

from benchmarks.overhead import resident_megabytes


def main(seconds: float, country: str) -> None:
    block = bytes(1 << 20)
    megabytes, began = resident_megabytes([os.getpid()]), time.monotonic()
    from codecarbon import OfflineEmissionsTracker  # here, as importing is part of its start-up

    # This tracker looks up neither its cloud nor its place. These are its other ways out.
    tracker = OfflineEmissionsTracker(
        country_iso_code=country,
        output_methods=[],
        emissions_endpoint=None,
        electricitymaps_api_token="",
        use_national_grid_eso_api=False,
        log_level="error",
    )
    tracker.start()
    started = time.monotonic()

    # The tracker's threads are all but this one. Hashing leaves them the interpreter's lock.
    others_before = time.process_time() - time.thread_time()
    while time.monotonic() < started + seconds:
        hashlib.sha256(block)
    others = time.process_time() - time.thread_time() - others_before
    megabytes = resident_megabytes([os.getpid()]) - megabytes

    tracker.stop()
    cost = {"start_up": started - began, "core_share": others / seconds, "megabytes": megabytes}
    print(json.dumps({**cost, **tracker.final_emissions_data.values}))


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2])

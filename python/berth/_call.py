"""The program of a function's job: `python _call.py CALL` makes the call that is pickled there.

It is run by its path, so that a job need not find the package, and it imports next to nothing,
since every job pays for that. A rank leaves what came of the call in `CALL.ATTEMPT.RANK`.
"""

import os
import pickle
import sys

# The members of a sweep share a command, and are told apart by their values in this variable.
POINT_VARIABLE = "BERTH_CALL_POINT"


def member_path(call: str, point: str) -> str:
    import hashlib

    return f"{call}-{hashlib.sha256(point.encode()).hexdigest()[:32]}"


def outcome_path(call: str, attempt: object, rank: object) -> str:
    return f"{call}.{attempt}.{rank}"


def write_privately(path: str, content: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content)


def pickled(value: object) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception:
        import cloudpickle  # which takes longer to import than Python does to start

        return bytes(cloudpickle.dumps(value))


def make_call(call: str) -> object:
    with open(call, "rb") as file:  # noqa: PTH123
        path, sys.argv = pickle.load(file)
        sys.path = [os.path.abspath(entry) for entry in path]  # noqa: PTH100
        function, args, kwargs = pickle.load(file)
    return function(*args, **kwargs)


def main(call: str) -> int:
    if (point := os.environ.pop(POINT_VARIABLE, None)) is not None:
        call = member_path(call, point)
    rank = os.environ.get("RANK") or os.environ.get("NODE_RANK", "0")
    outcome = outcome_path(call, os.environ["BERTH_ATTEMPT"], rank)
    try:
        value = make_call(call)
        try:
            content = pickled(value) if rank == "0" else None
        except Exception as error:
            raise pickle.PicklingError(
                f"the function's result cannot be pickled: {error}"
            ) from error
    except Exception as error:
        import traceback

        trace = traceback.format_exc()
        sys.stderr.write(trace)
        try:
            content = pickled(error)
        except Exception:
            content = b""
        # Apart from the exception, so that it can be shown even if that cannot be rebuilt.
        write_privately(outcome, pickle.dumps((trace, content)))
        return 1
    if content is not None:
        write_privately(outcome, content)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

"""The `starloom` program."""

import gc

# Start-up makes many objects and little garbage: looking for it there takes a third of a short run.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from starloom.cli import app

    try:
        app.main()
    finally:
        gc.freeze()  # Nor need they be searched at the exit.


if __name__ == "__main__":
    main()

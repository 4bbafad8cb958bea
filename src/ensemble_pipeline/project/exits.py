"""How a command ends when it cannot go on."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ensemble_pipeline.errors import FULL_DISK, Refused, UserError, redact, secrets_hidden
from ensemble_pipeline.project.interrupts import INTERRUPTED, interrupts


@contextmanager
def short_errors(on_stop: Callable[[BaseException], None] | None = None) -> Iterator[None]:
    """A mistake gives a message and status 2, and a gate's refusal status 3.

    Anything else is a bug, and keeps its traceback. `on_stop` is told at once of Ctrl-C or a
    request to end.
    """
    interrupts.listen(on_stop)
    atexit.register(gc.freeze)  # Collecting the garbage of a process that is ending takes seconds.
    try:
        with secrets_hidden():
            yield
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except Refused as refusal:
        print(redact(f"Refused: {refusal}"), file=sys.stderr)
        raise SystemExit(3) from None
    except OSError as error:
        full = error.errno in FULL_DISK
        remedy = "Free some space" if full else "Check the path and its permissions"
        print(
            redact(f"Error: {error}. {remedy}, then run the same command again."), file=sys.stderr
        )
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        print("Interrupted. The same command picks up the work that was finished.", file=sys.stderr)
        raise SystemExit(INTERRUPTED) from None

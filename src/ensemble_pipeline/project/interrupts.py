"""What Ctrl-C and a request to end do to a command. A user's own program keeps its handlers."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable

INTERRUPTED = 130
_HELD = b"\nFinishing, since the model is trained. Press Ctrl-C again to stop at once.\n"


def _repeat_if_lost(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that meets a finaliser. The bare thread takes no lock that one may hold."""
    if unraisable.exc_type is KeyboardInterrupt:
        _thread.start_new_thread(os.kill, (os.getpid(), signal.SIGINT))
    else:
        sys.__unraisablehook__(unraisable)


class Interrupts:
    """Each raises KeyboardInterrupt, unless it is the first one since `hold`."""

    def __init__(self) -> None:
        self._on_stop: Callable[[BaseException], None] | None = None
        self._holding = self._held = False

    def listen(self, on_stop: Callable[[BaseException], None] | None) -> None:
        self._on_stop, self._holding, self._held = on_stop, False, False
        if threading.current_thread() is threading.main_thread():
            # Even in a shell's background job, which starts deaf to it.
            signal.signal(signal.SIGINT, self._handle)
            signal.signal(signal.SIGTERM, self._handle)
            sys.unraisablehook = _repeat_if_lost

    def _handle(self, *_: object) -> None:
        if self._holding and not self._held:
            self._held = True
            os.write(2, _HELD)  # `print` may be what was interrupted.
            return
        if not threading.main_thread().is_alive():  # Only the exit handlers are left.
            os._exit(INTERRUPTED)
        if self._on_stop:
            self._on_stop(KeyboardInterrupt())
        raise KeyboardInterrupt

    def hold(self) -> None:
        """From here on, stopping would leave a new model whose run says otherwise, or MLflow locked."""
        self._holding = True

    def release(self) -> None:
        """Let an interrupt that was held take effect."""
        held, self._holding, self._held = self._held, False, False
        if held:
            os.kill(os.getpid(), signal.SIGINT)


interrupts = Interrupts()

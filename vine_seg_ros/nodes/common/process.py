"""What every node's process does: start ROS, route the log, and end cleanly."""

import importlib
import logging
import sys
from collections.abc import Callable
from typing import Any

from vine_seg_ros.core.errors import VineSegError, needs_extra
from vine_seg_ros.core.machine.memory import release_freed_memory
from vine_seg_ros.nodes.common import shutdown

SECONDS_BETWEEN_RELEASES = 10.0


def run(module: str, name: str) -> None:
    """Make the node of class `name` and call its `serve`, then its `close`.

    The module is imported here, so that a signal during the imports ends the process quietly too.
    """
    shutdown.exit_on_signal()
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions
    except ImportError as error:
        sys.exit(
            f"error: ROS 2 is not available ({error}); source your ROS installation, or scripts/env"
        )

    status = 0
    try:
        with needs_extra("cpu"):
            make = getattr(importlib.import_module(module), name)
            shutdown.request_on_signal()
            # rclpy's own handlers would shut the context down under the worker threads.
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            _serve(make)
    except (VineSegError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        status = 1
    except SystemExit:
        pass
    rclpy.try_shutdown()
    shutdown.exit_now(status)


def spin(node: Any) -> None:
    """Run the node's callbacks until a signal arrives. Its timers bound how late that is seen."""
    from rclpy.executors import SingleThreadedExecutor

    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while True:
        shutdown.check()
        executor.spin_once()


def _serve(make: Callable[[], Any]) -> None:
    from rclpy.clock import Clock, ClockType

    node = make()
    steady = Clock(clock_type=ClockType.STEADY_TIME)
    node.create_timer(SECONDS_BETWEEN_RELEASES, release_freed_memory, clock=steady)
    package = logging.getLogger("vine_seg_ros")
    package.setLevel(logging.INFO)
    package.addHandler(_ToRos(node.get_logger()))
    try:
        node.serve()
    finally:
        node.close()
        node.destroy_node()


class _ToRos(logging.Handler):
    """Passes Python's log records to the node's logger."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows each line of code only one severity.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))

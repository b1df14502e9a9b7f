"""Running a model over inputs, as they are or degraded step by step, here or on Ray."""

from leery.running.calls import predict, sweep

__all__ = ["predict", "sweep"]

"""The secret factor: which columns it multiplies, and which rows would give it away."""

from attobarn.analysis.data.reading.scaling.scaler import Scaler

__all__ = ["Scaler"]

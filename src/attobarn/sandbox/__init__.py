"""Images, mounts, and running one command in a container."""

from attobarn.sandbox.container import Sandbox
from attobarn.sandbox.mounts import ROOT, Mount
from attobarn.sandbox.process import Outcome

__all__ = ["ROOT", "Mount", "Outcome", "Sandbox"]

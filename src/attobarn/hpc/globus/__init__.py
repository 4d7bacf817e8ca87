"""Globus Auth, Transfer and Compute. Importing this needs the `globus` extra."""

from importlib.util import find_spec

from attobarn.errors import UsageError

if not (find_spec("globus_sdk") and find_spec("globus_compute_sdk")):
    raise UsageError("Globus needs its SDKs. Install them: pip install 'attobarn[globus]'")

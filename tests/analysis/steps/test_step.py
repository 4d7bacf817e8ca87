import subprocess
import sys

import pytest

# Slow reading of an exit status makes it certain that one step ends while another is being started.
SIDE_BY_SIDE = """
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import forkserver
from types import SimpleNamespace

from attobarn.analysis.steps import launch

read = forkserver.read_signed
forkserver.read_signed = lambda descriptor: time.sleep(0.05) or read(descriptor)
launch._main = max
root, config = SimpleNamespace(absolute=str), SimpleNamespace(all_models=[])
analysis = SimpleNamespace(root=root, config=config)
with ThreadPoolExecutor(4) as pool:
    print(*set(pool.map(lambda _: launch.launch(analysis, "log", "step"), range(12))))
"""


@pytest.mark.thorough
def test_steps_side_by_side_each_get_their_own_exit_status():
    assert subprocess.check_output([sys.executable, "-c", SIDE_BY_SIDE], text=True) == "0\n"

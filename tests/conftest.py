import os

# No test may reach the real INSPIRE. Those that need one name a stand-in on loopback.
os.environ["ATTOBARN_INSPIRE"] = "off"

LONGEST = ("higgs", "zmass", "zprime", "lifecycle", "misbehaviour", "manual")


def pytest_collection_modifyitems(items):
    """Start the longest tests first, so that each gets a worker of its own."""

    def rank(item):
        groups = [mark.args[0] for mark in item.iter_markers("xdist_group")]
        return next((LONGEST.index(name) for name in groups if name in LONGEST), len(LONGEST))

    items.sort(key=rank)

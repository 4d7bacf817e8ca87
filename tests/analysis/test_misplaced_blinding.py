"""`run` calls no model while blinding would hide too little, and goes on once that is mended."""

import gzip


def test_a_wrong_unit_and_a_packed_copy_stop_the_run(user, analyst):
    assert "1,000 times too small" in user.run("--blind", "abs(m - 140e3) < 5e3", status=2)
    (user.folder / "mc").mkdir()
    (copy := user.folder / "mc/old.csv.gz").write_bytes(gzip.compress(user.data.read_bytes()))
    flags = ("--mc", "mc", "--blind", "m < 105", "--blind", "m > 145", "--until", "1")
    assert "holds the observed data of sample data (old.csv.gz)" in user.run(*flags, status=2)
    assert not analyst.asked

    copy.write_bytes(gzip.compress(b"run,event,m\n1,1,125.1\n"))
    user.run(*flags)
    rows = (user.root / "views/blinded/data/events.csv").read_text().split()[1:]
    assert rows and all(105 <= float(row.split(",")[2]) <= 145 for row in rows)

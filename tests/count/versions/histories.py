"""Records that revise each other, and what their final table holds, worked out in plain Python."""

from collections import Counter

DAY_MS, START_MS = 86_400_000, 1_767_571_200_000
REGIONS = "north", "south", "east"
OPTIONS = "--id=id", "--version-by=rev", "--withdrawn=status=withdrawn", "--where=kind=pcr"
COUNTS = "--positives=pos", "--total=n", "--time=at", "--by=region"


def history(random, ids, prefix=""):
    """Each id's versions in order, one id after another. Some are withdrawn, or skipped."""
    records = []
    for number in range(ids):
        record = {}
        for rev in range(random.choice([1, 1, 2, 3, 5])):
            total = random.randrange(6)
            fresh = {
                "region": prefix + random.choice(REGIONS),
                "at": START_MS + random.randrange(10) * DAY_MS + random.randrange(3) * 1000,
                "kind": random.choice(["pcr"] * 5 + ["antigen"]),
                "status": random.choice(["final"] * 5 + ["withdrawn"]),
            }
            kept = {field: value for field, value in record.items() if random.random() < 0.6}
            counts = {"n": total, "pos": random.randint(0, total)}
            record = fresh | kept | counts | {"id": f"{prefix}S{number}", "rev": 9 + rev}
            records.append(record)
    return records


def scrambled(random, records):
    """In any order, and some several times."""
    repeated = [record for record in records for _ in range(random.choice([1, 1, 1, 2, 3]))]
    return random.sample(repeated, len(repeated))


def final_table(records):
    newest = {record["id"]: record for record in sorted(records, key=lambda each: each["rev"])}
    return [
        record
        for record in newest.values()
        if record["status"] == "final" and record["kind"] == "pcr"
    ]


def sums(table, from_ms=0):
    """(n1, n0) by stream, for those that have any."""
    ones, zeros = Counter(), Counter()
    for record in table:
        for stream in ("all", f"region={record['region']}") if record["at"] >= from_ms else ():
            ones[stream] += record["pos"]
            zeros[stream] += record["n"] - record["pos"]
    return {stream: (ones[stream], zeros[stream]) for stream in ones + zeros}

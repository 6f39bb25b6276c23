"""--each: streams by each field on its own, beside --by."""

import random
from collections import Counter

import pytest

FIELDS = "psp", "country", "card"


@pytest.fixture(scope="module")
def payments():
    chance = random.Random(3)
    return [
        (chance.choice("ab"), chance.choice(["US", "DE", "FR"]), f"c{n}", chance.random() < 0.3)
        for n in range(600)
    ]


def as_csv(payments):
    rows = (f"{psp},{country},{card},{failed:d}\n" for psp, country, card, failed in payments)
    return "psp,country,card,outcome\n" + "".join(rows)


def counted(payments, *groupings):
    counts = Counter()
    for *labels, failed in payments:
        named = dict(zip(FIELDS, labels, strict=True))
        names = [",".join(f"{field}={named[field]}" for field in each) for each in groupings]
        counts.update((name, failed) for name in ["all", *names])
    return {name: (counts[name, True], counts[name, False]) for name, _ in counts}


@pytest.mark.parametrize(
    ("options", "groupings"),
    [
        (["--each=psp,country"], [["psp"], ["country"]]),
        (["--each=psp", "--each=country + psp"], [["psp"], ["country", "psp"]]),
        (["--by=psp,country", "--each=country"], [["psp", "country"], ["country"]]),
        (["--by=psp,country", "--each=country+psp,psp,psp"], [["psp", "country"], ["psp"]]),
    ],
)
def test_each_record_counts_once_in_all_and_in_each_grouping(analyze, payments, options, groupings):
    ran = analyze(as_csv(payments), *options)
    assert ran.counts == counted(payments, *groupings)
    assert {each["grouping"] for each in ran.estimates.values()} == {"", *map("+".join, groupings)}
    assert not any(each["partial"] for each in ran.estimates.values())


def test_a_runaway_field_crowds_out_no_other(analyze, payments, small_parts):
    # The last country comes when the cards have long been past the limit.
    payments = [*payments, ("a", "JP", "c0", True)]
    ran = analyze(as_csv(payments), "--by=psp", "--each=card,country", "--max-streams=5")
    cards = {name: each for name, each in ran.counts.items() if "card" in name}
    others = {name: each for name, each in ran.counts.items() if name not in cards}
    assert others == counted(payments, ["psp"], ["country"])
    assert len(cards) == 6 and "'overflow:card'" in ran.stderr
    assert tuple(map(sum, zip(*cards.values(), strict=True))) == others["all"]


def test_a_plus_that_ends_a_name_joins_nothing(analyze):
    ran = analyze("CD4+,site,outcome\nlow,a,1\n", "--each=CD4+,CD4++site")
    assert set(ran.counts) == {"all", "CD4+=low", "CD4+=low,site=a"}


@pytest.mark.parametrize(
    ("each", "said"), [("contry", "--each country"), ("psp,", "commas"), ("psp+psp", "pairs")]
)
def test_a_mistake_is_named(analyze, payments, each, said):
    assert said in analyze(as_csv(payments), f"--each={each}").refusal

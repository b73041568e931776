"""The API server checks Allocations by itself."""

import pytest

from deploy.local.api import ApiError
from deploy.local.objects import allocation

BAD_SPECS = {
    "spec.rate.*greater than or equal to 0": {"rate": -1},
    "spec.initial.*must be of type number": {"initial": "lots"},
    "spec.rate.*less than or equal to 9": {"rate": 1e13},
    r"topUps\[0\].credits.*less than or equal to 9": {"topUps": [{"id": "a", "credits": 1e13}]},
    "spec.end.*should match": {"end": "2030-01-01T00:00:00+99:00"},
    "spec.max.*greater than 0": {"max": 0},
    'spec.whenEmpty.*"Hold", "Yield", "Borrow"': {"whenEmpty": "Steal"},
    r"namespaces\[0\].*should match": {"namespaces": ["Team A"]},
    r"namespaces\[1\]: Duplicate": {"namespaces": ["a", "a"]},
    "cannot be its own parent": {"parent": "team"},
    'refill.every.*"day", "week", "month"': {"refill": {"credits": 1, "every": "year"}},
    "refill.credits: Required": {"refill": {"every": "day"}},
    "maxDebt.*greater than or equal to 0": {"maxDebt": -1},
    "guaranteed.cpu.*greater than or equal to 0": {"guaranteed": {"cpu": -1}},
    "guaranteed.memory.*should match": {"guaranteed": {"memory": "64GB"}},
    "spec.guaranteed: Invalid": {"guaranteed": 32},
    "spec.limit.*a map of resources": {"limit": "32"},
    "spec.lendingLimit.*a map of resources": {"guaranteed": {"cpu": 1}, "lendingLimit": "8"},
    "spec.guaranteed: Required": {"lendingLimit": {"cpu": 1}},
    "spec.shareBy.*should match": {"shareBy": "the user"},
    r"limit\[0\].resources: Required": {"limit": [{"cpu": 8}]},
    "spec.start.*date-time": {"start": "Monday"},
    "end must be after start": {"start": "2030-02-01T00:00:00Z", "end": "2030-01-01T00:00:00Z"},
    "a keyword is one word": {"keywords": ["biology=yes"]},
    r"topUps\[0\].id: Required": {"topUps": [{"credits": 5}]},
    r"topUps\[1\]: Duplicate": {"topUps": [{"id": "a", "credits": 5}, {"id": "a", "credits": 6}]},
}


def test_a_bad_allocation_is_refused_with_the_cause(cluster):
    for cause, spec in BAD_SPECS.items():
        with pytest.raises(ApiError, match=cause):
            cluster.create(allocation("team", **spec))
    with pytest.raises(ApiError, match="named after its namespace"):
        cluster.create(allocation("team.a"))


def test_a_top_up_can_be_added_but_not_changed(cluster):
    march = {"id": "march", "credits": 50}
    created = cluster.create(allocation("team", topUps=[march]))
    cluster.api.patch(created, {"spec": {"topUps": [march, {"id": "april", "credits": 0.5}]}})

    with pytest.raises(ApiError, match="add another with a new id"):
        cluster.api.patch(created, {"spec": {"topUps": [march | {"credits": 60}]}})


def test_the_initial_credits_cannot_be_changed(cluster):
    created = cluster.create(allocation("team", initial=100))
    cluster.api.patch(created, {"spec": {"initial": 100.0, "rate": 5}})

    for initial in (200, None):
        with pytest.raises(ApiError, match="so add a top-up"):
            cluster.api.patch(created, {"spec": {"initial": initial}})


def test_kubectl_shows_balance_rate_and_use(cluster):
    created = cluster.create(allocation("team", initial=100, rate=10))
    status = {"balance": 87.5, "used": 12.5, "reserved": 7.5, "asOf": "2030-01-01T00:00:00.250Z"}
    cluster.api.patch(created, {"status": status}, "status")

    heading, row = map(str.split, cluster.plane.kubectl("get", "allocations").stdout.splitlines())
    assert heading[:5] == ["NAME", "BALANCE", "RATE", "USED", "RESERVED"]
    assert row[:5] == ["team", "87.5", "10", "12.5", "7.5"]

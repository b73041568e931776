"""Expected starts come from a snapshot of the Scheduler, and are wrong if it lacks anything.

So each member of the types that hold the Scheduler's state must be listed here. When you add one,
copy it in policies/snapshot/, or say why the start estimator can do without.
"""

import re

import pytest

from deploy.local import REPOSITORY

COPIED = "copied, by this name, in policies/snapshot/"
DERIVED = "worked out again from what is copied"
FLEETING = "about writes, tickets or work that is under way, which the estimator plans afresh"
UNUSED = "bears on no start in the estimator, which has no kube-scheduler and saves nothing"

STATE = {
    ("policies/lifecycle/core.h", "Core"): {
        COPIED: "cluster ledger bound queue",
        DERIVED: "config clock requests claims volumes",
        UNUSED: "outbox usage",
    },
    ("policies/state/cluster_state.h", "ClusterState"): {
        COPIED: "graph reservations congestion placement tenants teams guarantees reserving_teams",
        DERIVED: "team_quotas_changed edits debts_version borrowers gangs bookings_by_priority"
        " starting throughput throughput_version pod_index lines_version reserved_teams"
        " guarantors_on calendar rules_change rules_as_of",
        FLEETING: "changes changed_accounts",
    },
    ("model/graph/graph.h", "Graph"): {
        DERIVED: "options nodes states present spare_ids id_by_name kinds device_types"
        " device_types_version most_parts"
        " supplies kinds_version shared_states spare_numbers suitabilities"
        " version changed_at",
        COPIED: "devices",
        "copied as Node::sockets": "topologies",
        FLEETING: "gains gained",
    },
    ("model/graph/graph.h", "Node"): {
        COPIED: "spec usages",
        DERIVED: "present zone rack held_by_priority",
    },
    ("model/graph/graph.h", "NodeUsage"): {
        COPIED: "node priority footprint since until daemon endless",
        FLEETING: "ticket",
    },
    ("policies/state/booking.h", "Booking"): {
        "copied as Guarantees::Memory": "standing",
        COPIED: "disruption gang uid shape run_time_key sharers doomed spared_until anti_affinity"
        " speed",
        DERIVED: "tenant meter index name differing_requests shielded written_off fits_by_size",
        UNUSED: "workload_name waited",
        FLEETING: "holder most",
    },
    ("policies/state/bound_pods.h", "BoundPods"): {
        COPIED: "run_times",
        DERIVED: "pods roll metering terminating version",
        FLEETING: "unstarted overdue marked listing past_runs",
        "left out, since a running pod's `until` has its limit": "limits",
        "left out, since a move takes only room that no waiting pod can use": "movable",
    },
    ("policies/state/tenant.h", "Tenant"): {
        COPIED: "name team constraints pdbs managed labels",
        DERIVED: "bookings exists declared_ends sketches owned",
    },
    ("policies/state/teams/team.h", "Team"): {
        COPIED: "account users reservations",
        UNUSED: "obstruction",
        DERIVED: "held parent guarantees limits bounded mistake",
    },
    ("policies/queue/queue.h", "Queue"): {
        COPIED: "next_serial workloads declarations directives",
        DERIVED: "pods owners waitlist classes by_uid by_admission by_name by_vacancy started"
        " timers with_refusals awaiting_pods exposed gathering gathers_in tally waiting",
        FLEETING: "changed untold version",
    },
    ("policies/queue/queued_pod.h", "QueuedPod"): {
        COPIED: "serial attempts marks",
        DERIVED: "observed filed category",
        FLEETING: "state",
        UNUSED: "reported",
    },
    ("policies/queue/queued_pod.h", "Observation"): {
        COPIED: "ref pending",
        DERIVED: "prepared written",
        FLEETING: "named expires unresized our_claim",
        "that of a blocked pod, which has no expected start": "problem missing_claim",
    },
    ("policies/queue/workload.h", "Workload"): {
        COPIED: "members roster circumstances",
        DERIVED: "id queued specs tally",
        FLEETING: "last_arrival last_progress ticketed_since furthest",
    },
    ("policies/lifecycle/lifecycle.h", "Lifecycle"): {
        FLEETING: "replacement tickets evictions recovery coscheduler relocation preemptions"
        " timeouts reconciler successions conflicts lost_members",
        DERIVED: "observer devices",
        UNUSED: "rejections",
    },
    ("policies/cycle/cycle.h", "Cycle"): {
        COPIED: "reserver team_reserver",
        DERIVED: "enforcer marker allocator overruns",
        FLEETING: "reviewed_version review",
        UNUSED: "mover provisioner reporter safety_net",
    },
    ("policies/cycle/reserver.h", "Reserver"): {COPIED: "stays", FLEETING: "work restoring"},
    ("policies/cycle/team_reserver.h", "TeamReserver"): {
        COPIED: "stays",
        DERIVED: "sharing",
        FLEETING: "unvisited taken next_walk walked_as_of ration work restoring",
    },
}


def members_of(header, name):
    """Its data members, but for references, and without their trailing underscores."""
    text = re.sub(r"//.*", "", (REPOSITORY / header).read_text())
    body = re.search(rf"^(?:class|struct) {name}\b[^;]*?{{$(.*?)^}};", text, re.M | re.S)[1]
    member = r"^  (?!using |friend |static )\w[\w:<>,* ]*[ *](\w+?)_?(?:;| =|{)"
    return set(re.findall(member, body, re.M))


@pytest.mark.parametrize(("header", "name"), STATE)
def test_each_member_is_copied_or_known_to_be_left_out(header, name):
    fates = STATE[header, name]
    sources = "".join(path.read_text() for path in (REPOSITORY / "policies/snapshot").iterdir())

    assert members_of(header, name) == set(" ".join(fates.values()).split())
    assert [it for it in fates.get(COPIED, "").split() if it not in sources] == []

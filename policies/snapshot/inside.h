// The part of a Snapshot that only a Scheduler can read. Nothing in it points into one.
// tests/python/test_snapshot.py fails for any state that is neither copied nor known to be left
// out.

#pragma once

#include <any>
#include <map>
#include <string>
#include <vector>
#include "policies/cycle/reserver.h"
#include "policies/cycle/team_reserver.h"
#include "policies/snapshot.h"

namespace orslot {

struct Snapshot::Inside {
  struct Node {
    NodeSpec spec;
    std::vector<Resources> sockets;
    std::vector<DeviceStock> devices;
  };
  struct Namespace {
    std::string name;
    bool managed = false;
    NamespaceConstraints constraints;
    std::map<std::string, DisruptionBudget> pdbs;
    double recent_use = 0;
    LabelDigests labels;
  };
  // Of the pod at the same place in Snapshot::waiting.
  struct Place {
    PodSerial serial = 0;
    Attempts attempts;
    Time bumped;
  };
  struct Reserved {
    Reservation reservation;
    std::vector<std::string> nodes;
    std::vector<std::string> open;
  };

  struct TeamReserved {
    std::string team;
    TeamReservation::Of of = TeamReservation::kGuarantee;
    TeamReservation reservation;  // Without its parts, which are here by the nodes' names.
    std::map<std::string, Resources> parts;
  };

  std::vector<Node> nodes;
  std::vector<Namespace> namespaces;
  std::vector<Allocation> allocations;
  std::map<std::string, BoundPods::Memory> memories;  // By UID.
  Guarantees::Memories standings;
  std::vector<Place> places;
  PodSerial next_serial = 0;
  std::map<std::string, Declaration> declarations;  // By group.
  std::vector<Reserved> reservations;
  Reserver::Stays stays;
  std::vector<TeamReserved> team_reservations;
  TeamReserver::Stays team_stays;
  std::map<std::string, Users> users;  // By team.
  Congestion::Memory congestion;
  std::any placement;
};

}  // namespace orslot

// The parts beneath the Scheduler, for tests of one of them.

#pragma once

#include <gmock/gmock.h>

#include <list>

#include "policies/lifecycle/core.h"
#include "policies/queue/queue.h"
#include "policies/state/transaction.h"
#include "tests/unit/support/pods.h"

namespace orslot {

using namespace std::chrono_literals;

class CoreTest : public testing::Test {
 protected:
  explicit CoreTest(SchedulerConfig config = {}) : core_(std::move(config)) {
    SetTime(ParseTime("2030-01-01"));
  }

  NodeId AddNode(const NodeSpec& node) {
    cluster_.SetNode(node);
    return cluster_.graph().Find(node.name).value();
  }
  PreparedPtr Prepare(const PodTemplate& pod) {
    return requests_.For(*ReadNewPod(pod.ToJson()).requirements);
  }
  PreparedPtr Prepare(const std::string& request) { return Prepare(PodTemplate{"pod", request}); }
  // In its first shape, whether or not that fits.
  Assignment On(NodeId node, const PreparedPtr& prepared) {
    const CandidatePtr& first = prepared->candidates()[0];
    return {prepared, first, {first->mix.counts}, node, {first->demand.total}};
  }
  // A bound pod of the namespace "team", which has paid for ten minutes.
  Booking& Book(NodeId node, int cores) {
    Booking& booking = bookings_.emplace_back();
    booking.node = node;
    booking.footprint.total = {{"cpu", cores * kUnit}};
    booking.tenant = cluster_.TenantNamed("team");
    booking.meter.estimate = 10min;
    cluster_.Book(booking);
    return booking;
  }
  void Fund(const AllocationSpec& spec) {
    cluster_.SetAllocation({"team", "uid", cluster_.now(), spec}, true);
  }
  void LimitCores(int cores) { cluster_.SetQuota({"team", "quota", {{{"cpu", cores * kUnit}}}}); }
  void SetTime(Time now) {
    core_.clock.Set(now);
    cluster_.FollowClock();
  }
  Time now() const { return cluster_.now(); }

  std::list<Booking> bookings_;
  Core core_;
  ClusterState& cluster_ = core_.cluster;
  PreparedRequests& requests_ = core_.requests;
};

}  // namespace orslot

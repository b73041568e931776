// What refused classes want, and a pass's walk along a Shelf to those that may now have it. A walk
// never passes over a class that could start, and seldom stops at one that cannot.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>
#include "policies/assign/query.h"
#include "policies/queue/shelf.h"

namespace orslot {

// Of a lone pod, after a refusal. Empty if its request does not fit on shelves. With `may_claim`,
// it is worth a try once a guarantee or its rank may help.
std::optional<Wants> WantsOf(const ClusterState& cluster, const PreparedRequest& prepared,
                             ShapeSet allowed, const RetryWhen& retry, bool may_claim);

// When the namespace will have what the cheapest class on the shelf lacks.
Time WhenAffordable(ClusterState& cluster, const Tenant& tenant, const Shelf& shelf);

class Walk {
 public:
  enum class Aim { kGuarantee, kPaying, kNotPaying };

  // Keeps `cluster` and `gains`.
  Walk(ClusterState& cluster, std::shared_ptr<const Tenant> tenant,
       std::shared_ptr<const Shelf> shelf, std::span<const NodeId> gains, Aim aim)
      : cluster_(cluster),
        tenant_(std::move(tenant)),
        shelf_(std::move(shelf)),
        gains_(gains),
        aim_(aim) {}

  Aim aim() const { return aim_; }
  // The first that it has not passed and that is worth a try as the cluster is now.
  std::optional<ClassId> Next();
  // Goes past the one that Next has returned.
  void Pass() { passed_ = found_; }
  // Returns how many there have been.
  int CountFalseStop() { return ++false_stops_; }

 private:
  struct Opening {
    NodeId node = 0;
    std::array<Amount, Want::kMostResources> free{};
  };

  std::vector<Opening> Openings() const;
  bool HasRoom(const Opening& opening, const QueueKey& key, const Want& want) const;
  bool HasCredits(Credits cost) const;
  bool HasGuarantee(const Want& want) const;
  bool HasRank(const QueueKey& key, const Want& want) const;
  Resources ResourcesOf(const Want& want) const;

  ClusterState& cluster_;
  const std::shared_ptr<const Tenant> tenant_;
  const std::shared_ptr<const Shelf> shelf_;
  const std::span<const NodeId> gains_;
  const Aim aim_;
  std::optional<QueueKey> passed_;
  QueueKey found_;
  int false_stops_ = 0;
};

}  // namespace orslot

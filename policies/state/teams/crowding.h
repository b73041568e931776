// Which workloads a team's guarantee would cover, if it took the smallest first and not the oldest.
//
// On nodes of the team's own, small jobs slip into the gaps that large ones wait for. With sharing,
// the large ones start as borrowers and then take the cover. Those that they crowd out are the
// jobs that sharing is likeliest to delay.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>

#include "policies/state/booking.h"

namespace orslot {

class Crowding {
 public:
  struct Key {
    Tier tier;
    Amount size = 0;
    Time waited_since;
    std::string_view name;  // These two break ties, as in a rank.
    uint64_t serial = 0;

    bool operator<(const Key& other) const {
      return std::tie(other.tier, size, waited_since, name, serial) <
             std::tie(tier, other.size, other.waited_since, other.name, other.serial);
    }
  };
  using Members = std::span<Booking* const>;

  // The workloads of one team that are sized by one resource.
  class Lane {
   public:
    explicit Lane(Amount guaranteed) : left_(guaranteed) {}

    // Keep Booking::fits_by_size. The members must stay where they are between the two.
    void Add(const Key& key, Members members);
    void Remove(const Key& key);
    bool WouldFit(const Key& key) const;

   private:
    void Rebalance();

    std::map<Key, Members> within_;  // All before those of `beyond_`.
    std::map<Key, Members> beyond_;
    Amount left_;
  };

  // The resource by which the team sizes a pod that holds `held`: a guaranteed device before cores
  // or memory. Empty if the team is guaranteed none of it.
  static std::string_view ResourceOf(const Team& team, const Resources& held);
  Lane& LaneOf(const Team& team, std::string_view resource) const;
  void Clear() { lanes_.clear(); }

 private:
  mutable std::map<std::pair<const Team*, std::string>, Lane> lanes_;
};

}  // namespace orslot

// A Lane against a plain sorted set, through seeded random changes.

#include "policies/queue/lane.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

namespace orslot {
namespace {

TEST(LaneOfManyStretches, KeepsItsOrderAndEachSummaryTrue) {
  constexpr int kSerials = 6 * kLongestStretch;
  const auto key_of = [](PodSerial serial) {
    return QueueKey{.serial = serial, .line = {.batch = serial >= kSerials / 2}};
  };
  const auto amount_of = [](PodSerial serial) { return static_cast<Amount>(serial * 7919 % 1000); };
  std::mt19937 random(1);
  Lane lane;
  std::set<PodSerial> expected;
  for (int step = 1; step <= 10 * kSerials; ++step) {
    const PodSerial serial = random() % kSerials;
    if (expected.erase(serial) > 0) {
      ASSERT_EQ(lane.Take(key_of(serial)).id, serial);
    } else if (step < 5 * kSerials) {
      expected.insert(serial);
      lane.Add({key_of(serial), serial, {.each = {{.size = 1}}, .amounts = {amount_of(serial)}}});
    }
    if (step % 100 != 0 || expected.empty()) continue;

    std::vector<PodSerial> read;
    for (Lane::Rest rest = lane.From(lane.first_line()); !rest.entries.empty();
         rest = lane.After(rest.entries.back().key)) {
      Amount least = kMaxAmount;
      for (const Lane::Entry& entry : rest.entries) {
        read.push_back(entry.id);
        least = std::min(least, amount_of(entry.id));
      }
      ASSERT_LT(rest.entries.size(), kLongestStretch);
      ASSERT_THAT(rest.summary->least.amounts, testing::ElementsAre(least));
    }
    ASSERT_THAT(read, testing::ElementsAreArray(expected));
    ASSERT_EQ(lane.LineAfter(key_of(0).line).has_value(), *expected.rbegin() >= kSerials / 2);
  }
}

}  // namespace
}  // namespace orslot

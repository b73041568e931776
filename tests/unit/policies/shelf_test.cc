#include "policies/queue/shelf.h"
#include <gmock/gmock.h>
#include <map>
#include <random>

namespace orslot {
namespace {

TEST(Shelf, FindsWhatALookAtEachWould) {
  std::mt19937 random(1);
  Shelf shelf({});
  std::map<QueueKey, Shelf::Entry> all;
  const auto any_key = [&] {
    return QueueKey{.priority = static_cast<int32_t>(random() % 3), .serial = random() % 400};
  };
  const auto amount = [&](Amount below) { return static_cast<Amount>(random() % below); };
  int found = 0;
  for (ClassId id = 1; id < 5000; ++id) {
    if (const QueueKey key = any_key(); all.contains(key)) {
      ASSERT_EQ(shelf.Take(key).id, all.extract(key).mapped().id);
    } else {
      shelf.Put(all[key] = {key, id, {.amounts = {amount(1000), amount(1000)}}});
    }
    const std::array<Amount, 2> free = {amount(100), amount(100)};
    const auto serves = [&](const QueueKey& /*key*/, const Want& want) {
      return want.amounts[0] <= free[0] && want.amounts[1] <= free[1];
    };
    const QueueKey after = any_key();
    const auto first = std::find_if(all.upper_bound(after), all.end(), [&](const auto& it) {
      return serves(it.first, it.second.want);
    });
    const Shelf::Entry* entry = shelf.Find(after, serves);
    ASSERT_EQ(entry != nullptr ? entry->id : 0, first != all.end() ? first->second.id : 0);
    ASSERT_TRUE(entry == nullptr || serves(after, shelf.least()));
    found += entry != nullptr ? 1 : 0;
  }
  EXPECT_GT(found, 500);
}

}  // namespace

}  // namespace orslot

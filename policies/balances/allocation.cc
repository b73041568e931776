#include "policies/balances/allocation.h"

namespace orslot {

Time Refill::NextAfter(Time time) const {
  using namespace std::chrono;
  const sys_days today = floor<days>(time);
  switch (every) {
    case Every::kDay:
      return today + days(1);
    case Every::kWeek:
      return today - (weekday(today) - Monday) + weeks(1);
    case Every::kMonth:
      break;
  }
  return EndOf(MonthOf(time));
}

}  // namespace orslot

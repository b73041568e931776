#include "model/api/devices.h"

#include <algorithm>
#include <array>

#include "model/text/text.h"

namespace orslot {

Amount RequestPolicy::AtLeast(Amount amount) const {
  if (!values.empty()) return *std::min(std::ranges::lower_bound(values, amount), values.end() - 1);
  const Amount below = AtMost(amount);
  return below >= amount || below > max - step ? below : below + step;
}

Amount RequestPolicy::AtMost(Amount amount) const {
  if (!values.empty())
    return *(std::max(std::ranges::upper_bound(values, amount), values.begin() + 1) - 1);
  return min + std::max<Amount>(std::min(amount, max) - min, 0) / step * step;
}

// Rounded up, so that parts never add up to more than the device. But each of three shares is 333.
Amount DeviceTraits::PartOf(const Resources& share) const {
  Amount part = 1;
  for (const auto& [name, whole] : capacity) {
    if (whole == 0) continue;
    const Amount up = whole > kUnit ? whole - 1 : 0;
    part = std::max(part, static_cast<Amount>(std::min<__int128>(
                              (__int128{share[name]} * kUnit + up) / whole, kUnit)));
  }
  return part;
}

Resources DeviceTraits::ShareFor(const Resources& asked) const {
  Resources share = capacity;
  for (const auto& [name, policy] : policies) share.Set(name, policy.by_default);
  for (const auto& [written, amount] : asked) {
    const std::string name = Unqualified(written, driver);
    const auto policy = policies.find(name);
    share.Set(name, policy != policies.end() ? policy->second.AtLeast(amount) : amount);
  }
  return share;
}

bool DeviceTraits::MayMatch(const Labels& selector) const {
  return std::ranges::all_of(selector, [&](const auto& wanted) {
    const auto found = attributes.find(Unqualified(wanted.first, driver));
    return found != attributes.end() &&
           (!found->second.value || found->second.value == wanted.second);
  });
}

bool DeviceTraits::Matches(const Labels& selector) const {
  return std::ranges::all_of(selector, [&](const auto& wanted) {
    const auto found = attributes.find(Unqualified(wanted.first, driver));
    return found != attributes.end() && found->second.value == wanted.second;
  });
}

std::string Unqualified(std::string_view name, const std::string& driver) {
  const bool qualified = name.starts_with(driver) && name.substr(driver.size()).starts_with('/');
  return std::string(qualified ? name.substr(driver.size() + 1) : name);
}

MigProfile::MigProfile(std::string_view name) {
  constexpr int64_t kLargest = 1 << 16;
  for (std::string_view part : Split(name.substr(IsMigSlice(name) ? kMigPrefix.size() : 0), '.')) {
    const int64_t number = std::min(ToDecimal(std::string(TakeDigits(part))).value_or(0), kLargest);
    if (part == "g") sevenths = number;
    if (part.starts_with("gb")) memory = number << 30;
  }
}

bool IsDescriptive(std::string_view attribute) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"architecture", "brand", "family", "model", "product", "productName", "profile", "type"});
  return std::ranges::count(kNames, attribute) > 0;
}

}  // namespace orslot

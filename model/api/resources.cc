#include "model/api/resources.h"

#include <algorithm>

namespace orslot {

bool IsCountedInBytes(std::string_view resource) {
  return resource == kMemory || resource == "ephemeral-storage" ||
         resource.starts_with("hugepages-");
}

bool IsExtended(std::string_view resource) { return resource.find('/') != std::string_view::npos; }

Resources::Resources(std::initializer_list<std::pair<std::string_view, Amount>> entries) {
  for (const auto& [name, amount] : entries) Set(name, amount);
}

bool Resources::Has(std::string_view name) const {
  return std::ranges::any_of(entries_,
                             [&](const NamedAmount& entry) { return entry.name.Is(name); });
}

void Resources::Erase(std::string_view name) {
  std::erase_if(entries_, [&](const NamedAmount& entry) { return entry.name.Is(name); });
}

Resources& Resources::operator+=(const Resources& other) {
  for (const auto& [name, amount] : other.entries_) At(name.text(), &name) += amount;
  return *this;
}

Resources& Resources::operator-=(const Resources& other) {
  for (const auto& [name, amount] : other.entries_) At(name.text(), &name) -= amount;
  return *this;
}

void Resources::RaiseTo(const Resources& other) {
  for (const auto& [name, amount] : other.entries_) {
    Amount& own = At(name.text(), &name);
    own = std::max(own, amount);
  }
}

void Resources::Consume(const Resources& other) {
  for (auto& [name, amount] : entries_) amount = std::max<Amount>(0, amount - other[name.text()]);
}

Resources Resources::WithoutTypeCounters() const {
  Resources shown = *this;
  std::erase_if(shown.entries_,
                [](const NamedAmount& entry) { return IsTypeCounter(entry.name.text()); });
  return shown;
}

std::string Resources::ToString() const {
  std::string text;
  for (const auto& [name, amount] : *this) {
    if (!text.empty()) text += ", ";
    text += name + "=" + FormatAmount(name, amount);
  }
  return text;
}

Amount& Resources::At(std::string_view name, const ResourceName* known) {
  for (NamedAmount& entry : entries_) {
    if (entry.name.Is(name)) return entry.amount;
  }
  const auto later = std::ranges::find_if(
      entries_, [&](const NamedAmount& entry) { return entry.name.text() > name; });
  return entries_.insert(later, {known != nullptr ? *known : ResourceName(name), 0})->amount;
}

}  // namespace orslot

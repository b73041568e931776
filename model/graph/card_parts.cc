#include "model/graph/card_parts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "model/text/text.h"

namespace orslot {
namespace {

constexpr const char* kNvidiaGpu = "nvidia.com/gpu";
constexpr const char* kAmdGpu = "amd.com/gpu";
constexpr int64_t kSevenths = 7;
constexpr int64_t kMostParts = 1000;

// By GPU Feature Discovery, GKE and AMD's labeller.
constexpr std::string_view kReplicas = ".replicas";
constexpr std::string_view kRenamed = ".shared";
constexpr std::string_view kProduct = "nvidia.com/gpu.product";
constexpr std::string_view kMigInProduct = "-MIG-";
constexpr std::string_view kGkeClients = "cloud.google.com/gke-max-shared-clients-per-gpu";
constexpr std::string_view kGkePartition = "cloud.google.com/gke-gpu-partition-size";
constexpr std::string_view kGkeModel = "cloud.google.com/gke-accelerator";
constexpr std::string_view kAmdPartition = "amd.com/compute-memory-partition";
constexpr const char* kAmdAttribute = "partitionProfile";

std::string Find(const Labels& labels, std::string_view key) {
  const auto label = labels.find(key);
  return label != labels.end() ? label->second : "";
}

std::string Find(const DeviceTraits& traits, const char* attribute) {
  const auto found = traits.attributes.find(attribute);
  return found != traits.attributes.end() ? found->second.value.value_or("") : "";
}

// As in NVIDIA-A100-SXM4-80GB. 0 if it does not say.
Amount MemoryInName(std::string_view product) {
  const size_t end = std::min(product.find("GB"), product.find("gb"));
  if (end == std::string_view::npos || end == 0) return 0;
  const size_t begin = product.find_last_not_of("0123456789", end - 1) + 1;
  const int64_t number = ToDecimal(std::string(product.substr(begin, end - begin))).value_or(0);
  return std::min(number, kMostParts) << 30;
}

int64_t TimeSlicesOf(const Labels& labels, std::string_view resource) {
  std::string count = Find(labels, std::string(resource) + std::string(kReplicas));
  if (count.empty() && resource == kNvidiaGpu) count = Find(labels, kGkeClients);
  return std::clamp<int64_t>(ToDecimal(count).value_or(1), 1, kMostParts);
}

// Of a profile such as cpx_nps4. CPX is one for each compute die, of which an MI300X has eight.
int64_t AmdPartitionsIn(std::string_view profile) {
  constexpr auto kModes = std::to_array<std::pair<std::string_view, int64_t>>(
      {{"dpx", 2}, {"tpx", 3}, {"qpx", 4}, {"cpx", 8}});
  for (const auto& [mode, count] : kModes) {
    if (profile.starts_with(mode)) return count;
  }
  return 1;
}

// `card_memory` is 0 if it is not known.
int64_t SlicesToACard(const MigProfile& slice, Amount card_memory) {
  const int64_t by_memory = card_memory > 0 && slice.memory > 0
                                ? (card_memory + slice.memory / 2) / slice.memory
                                : kSevenths;
  return std::max<int64_t>(std::min(kSevenths / std::max<Amount>(slice.sevenths, 1), by_memory), 1);
}

// Where all the slices are alike, and go by the name of a whole card.
int64_t MigSlicesOfOneKind(const Labels& labels) {
  const std::string product = Find(labels, kProduct);
  const size_t mig = product.find(kMigInProduct);
  const bool by_product = mig != std::string::npos;
  const MigProfile slice(by_product ? product.substr(mig + kMigInProduct.size())
                                    : Find(labels, kGkePartition));
  if (slice.sevenths == 0) return 1;
  const Amount card = MemoryInName(by_product ? product.substr(0, mig) : Find(labels, kGkeModel));
  return SlicesToACard(slice, card);
}

Amount MemoryOfMigCards(const Labels& labels, std::span<const DeviceStock> stocks) {
  Amount named = MemoryInName(Find(labels, kProduct));
  for (const DeviceStock& stock : stocks) {
    const DeviceType& type = *stock.type;
    if (type.resource == kNvidiaGpu && type.traits.memory() > 0) return type.traits.memory();
    if (named == 0) named = MemoryInName(Find(type.traits, "productName"));
  }
  const Amount labelled = MemoryByLabel(labels, kNvidiaGpu);
  return labelled > 0 ? labelled : named;
}

std::string_view Unshared(std::string_view resource) {
  return resource.substr(0, resource.size() - (resource.ends_with(kRenamed) ? kRenamed.size() : 0));
}

// A slice is its part of the card's memory, or if that is not known, of its compute units. Seven
// slices can fill a card and have only 7/8 of its memory, so slices that fill their cards are
// scaled to add up to them.
void AddMigSlices(const Labels& labels, const Resources& capacity,
                  std::span<const DeviceStock> stocks, CardParts& parts) {
  const Amount card_memory = MemoryOfMigCards(labels, stocks);
  constexpr double kRounding = 0.02;  // A profile's name rounds its memory up.
  constexpr double kFull = 6.0 / kSevenths - kRounding;
  const auto size_of = [&](const MigProfile& slice) {
    return card_memory > 0 ? slice.memory : slice.sevenths;
  };
  const Amount whole = card_memory > 0 ? card_memory : kSevenths;
  Amount sizes = 0;
  Amount sevenths = 0;
  double cards = 0;
  for (const auto& [name, amount] : capacity) {
    if (!IsMigSlice(name)) continue;
    const int64_t count =
        std::min(amount / kUnit / TimeSlicesOf(labels, Unshared(name)), kMostParts);
    sizes += count * size_of(MigProfile(name));
    sevenths += count * MigProfile(name).sevenths;
    cards = std::max(cards, double(count) / double(SlicesToACard(MigProfile(name), card_memory)));
  }
  const double used = std::max(double(sizes) / double(whole), double(sevenths) / kSevenths);
  cards = std::ceil(std::max(cards, used * (1 - kRounding)));
  const bool fills =
      sizes > 0 && used >= kFull * cards && std::ranges::none_of(stocks, &DeviceStock::overlap);
  for (const auto& [name, amount] : capacity) {
    if (!IsMigSlice(name)) continue;
    const Amount of = fills ? sizes / static_cast<int64_t>(cards) : whole;
    parts[name] = {kNvidiaGpu, std::min(size_of(MigProfile(name)), of), std::max<Amount>(of, 1)};
  }
}

}  // namespace

CardParts CardPartsOf(const Labels& labels, const Resources& capacity,
                      std::span<const DeviceStock> stocks, const std::string& gpu_resource) {
  CardParts parts;
  if (std::ranges::any_of(capacity, [](const auto& it) { return IsMigSlice(it.name); }))
    AddMigSlices(labels, capacity, stocks, parts);
  for (const auto& [name, amount] : capacity) {
    if (!IsExtended(name)) continue;
    const std::string_view unshared = Unshared(name);
    const auto slice = parts.find(name);
    CardPart part = slice != parts.end() ? slice->second : CardPart{std::string(unshared)};
    if (unshared == kNvidiaGpu) {
      part.denominator = MigSlicesOfOneKind(labels);
    } else if (name == kAmdGpu) {
      const auto stock =
          std::ranges::find(stocks, name, [](auto& it) { return it.type->resource; });
      const std::string profile =
          stock != stocks.end() ? Find(stock->type->traits, kAmdAttribute) : "";
      part.denominator = AmdPartitionsIn(profile.empty() ? Find(labels, kAmdPartition) : profile);
    } else if (name.starts_with("amd.com/") && name.find("px_nps") != std::string::npos) {
      part = {kAmdGpu, 1, AmdPartitionsIn(name.substr(name.find('/') + 1))};
    } else if (unshared != gpu_resource && !IsMigSlice(name)) {
      continue;
    }
    // Where slices have a name of their own, the old one is left for whole cards.
    if (!capacity.Has(name + std::string(kRenamed)))
      part.denominator *= TimeSlicesOf(labels, unshared);
    const int64_t common = std::gcd(part.numerator, part.denominator);
    part.numerator /= common;
    part.denominator /= common;
    if (part != CardPart{name}) parts[name] = std::move(part);
  }
  return parts;
}

CardPart PartOfMigSlice(std::string_view resource) {
  return {kNvidiaGpu, std::min(MigProfile(resource).sevenths, kSevenths), kSevenths};
}

bool SelectsWholeCards(const Labels& selector) {
  return std::ranges::all_of(selector, [](const auto& label) {
    const auto& [key, value] = label;
    return (key == kProduct || key == kGkeModel || key.ends_with("productName")) &&
           !value.ends_with("-SHARED") && value.find(kMigInProduct) == std::string::npos;
  });
}

}  // namespace orslot

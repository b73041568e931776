// Dynamic Resource Allocation in a World: the driver, kube-scheduler's plugin, and the controllers
// that release and delete claims.

#include <fmt/format.h>

#include <algorithm>

#include "codec/device_reader.h"
#include "tests/unit/support/pod_status.h"
#include "tests/unit/support/world.h"

namespace orslot {
namespace {

constexpr const char* kDriver = "gpu.nvidia.com";

std::string DeviceName(int index) { return fmt::format("gpu-{}", index); }

int DevicesAsked(const ResourceClaim& claim) {
  return claim.requests.empty() ? 0 : claim.requests[0][0].count;
}

}  // namespace

void World::PublishDevices(const std::string& node) {
  if (!HasDriver(node)) return;
  scheduler_->SetDeviceClass({.name = kDriver, .selector = {kDriver}});
  ResourceSlice slice{.name = node, .pool = fmt::format("{}/{}", kDriver, node), .node = node};
  for (int i = 0; i < drivers_.at(node); ++i) {
    slice.devices.push_back({DeviceName(i), std::make_shared<DeviceTraits>(DeviceTraits{kDriver})});
  }
  scheduler_->SetSlice(std::move(slice));
}

void World::OnClaimChange(const std::string& before, const std::string& after) {
  const Document object = Document::ParseJson(after.empty() ? before : after);
  const ResourceClaim claim = ReadResourceClaim(object.root());
  if (after.empty()) {
    claims_.erase(claim.name);
    deleted_claims_[claim.name] = claim.ns;
    watch_.emplace_back([this, claim] { scheduler_->RemoveClaim(claim.ns, claim.name); });
  } else {
    claims_[claim.name] = claim;
    watch_.emplace_back([this, claim] { scheduler_->SetClaim(claim); });
  }
  if (before.empty()) {
    claim_of_[object.root()["metadata"]["ownerReferences"].at(0)["uid"].str()] = claim.name;
  }
  if (after.empty() || !claim.allocated) RetryUnschedulable();
}

std::vector<std::string> World::FreeDevices(const std::string& node) const {
  std::vector<std::string> free;
  for (int i = 0; HasDriver(node) && i < drivers_.at(node); ++i) free.push_back(DeviceName(i));
  for (const auto& [name, claim] : claims_) {
    for (const ResourceClaim::Result& result : claim.results) {
      if (claim.node == node) std::erase(free, result.device.substr(result.device.rfind('/') + 1));
    }
  }
  return free;
}

bool World::ClaimFits(const Pod& pod, const std::string& node) const {
  if (pod.pending->our_claim.empty()) return true;
  const auto found = claims_.find(pod.pending->our_claim);
  if (found == claims_.end()) return false;
  const ResourceClaim& claim = found->second;
  if (claim.allocated) return claim.node.empty() || claim.node == node;
  return std::ssize(FreeDevices(node)) >= DevicesAsked(claim);
}

void World::Allocate(const Pod& pod, const std::string& node) {
  if (pod.pending->our_claim.empty()) return;
  const ResourceClaim claim = claims_.at(pod.pending->our_claim);
  JsonObject status{
      {"reservedFor", JsonArray{JsonObject{{"resource", "pods"}, {"uid", pod.ref.uid}}}}};
  if (!claim.allocated) {
    JsonArray results;
    for (const std::vector<std::string> free = FreeDevices(node);
         const std::string& device : std::span(free).first(DevicesAsked(claim))) {
      results.Add(JsonObject{
          {"request", "devices-0"}, {"driver", kDriver}, {"pool", node}, {"device", device}});
    }
    JsonObject allocation{{"devices", JsonObject{{"results", results}}}};
    const JsonObject name{
        {"key", "metadata.name"}, {"operator", "In"}, {"values", JsonArray{node}}};
    const JsonObject term{{"matchFields", JsonArray{name}}};
    if (!results.empty())
      allocation.Add("nodeSelector", JsonObject{{"nodeSelectorTerms", JsonArray{term}}});
    status.Add("allocation", allocation);
  }
  api_.ChangeClaim(claim.ns, claim.name, StatusPatch(status));
}

void World::Unreserve(const std::string& claim, bool deallocate) {
  if (!claims_.contains(claim)) return;
  JsonObject status{{"reservedFor", Json()}};
  if (deallocate) status.Add("allocation", Json());
  api_.ChangeClaim(std::string(claims_.at(claim).ns), claim, StatusPatch(status));
}

void World::CheckDevices(const Pod& pod) {
  if (!pod.grant || !HasDriver(pod.node)) return;
  const auto claim = claims_.find(claim_of_[pod.ref.uid]);
  const Amount got = claim != claims_.end() ? std::ssize(claim->second.results) * kUnit : 0;
  if (got != pod.grant->footprint.total[kGpu]) {
    offences_.push_back(pod.ref.name + " was bound with other devices than its shape has");
  }
}

void World::ReleaseClaimOf(const std::string& uid, bool deleted) {
  if (drivers_.empty()) return;
  controllers_.emplace_back([=, this] {
    const auto claim = claims_.find(claim_of_[uid]);
    if (claim == claims_.end()) return;
    const auto [ns, name] = std::pair(claim->second.ns, claim->first);
    Unreserve(name, /*deallocate=*/true);
    if (deleted) api_.ChangeClaim(ns, name, "");
  });
}

}  // namespace orslot

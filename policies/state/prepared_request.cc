#include "policies/state/prepared_request.h"

#include <algorithm>
#include <numeric>

#include "policies/state/devices/device_choices.h"

namespace orslot {
namespace {

// About so many. A parsed request is some times as large as its text.
size_t BytesOf(const PreparedRequest& prepared) {
  const PodRequirements& requirements = prepared.requirements();
  return (prepared.candidates().size() + 4) * 2048 + 8 * requirements.source.size() +
         requirements.constraints.Bytes();
}

std::shared_ptr<const Mix> Kept(Mix mix) { return std::make_shared<Mix>(std::move(mix)); }

Constraints AddedByShape(const PodRequirements& requirements, size_t index,
                         const std::vector<std::string>& tolerated) {
  const Settings& shape = *requirements.request->shapes[index].settings;
  Constraints constraints{shape.node_selector};
  if (!requirements.advisory) constraints.tolerations = shape.tolerations;
  for (const std::string& name : tolerated) {
    constraints.tolerations.push_back(Toleration::OfResource(name));
  }
  return constraints;
}

// Of the pod, in any mix that has this shape.
Resources MayHold(const PodRequirements& requirements, size_t index) {
  const Request& request = *requirements.request;
  Resources held = requirements.sizing.container.requests;
  for (const auto& [name, amount] : Resources(held)) {
    if (Names(request, name)) held.Erase(name);
  }
  const ShapeSet along =
      ShapeBit(index) | (request.max_slots > 1 ? request.shapes[index].mixes_with : 0);
  for (size_t i = 0; i < request.shapes.size(); ++i) {
    if ((along & ShapeBit(i)) != 0) held.RaiseTo(request.shapes[i].resources);
  }
  return requirements.sizing.OfContainers(held);
}

TimeLimits TimeLimitsOf(const PodRequirements& pod, const Tenant& tenant,
                        const ClusterState& cluster) {
  return pod.service ? TimeLimits() : cluster.teams().TimeLimitsOf(tenant.team());
}

bool CanClaim(const Mix& mix, const std::string& resource, const Supply::ByClaim& how) {
  const bool whole = mix.demand.total[resource] % kUnit == 0;
  if (resource == mix.device->resource) return whole || resource == mix.demand.gpu_resource;
  // A second kind of device is of whichever type kube-scheduler finds.
  return whole && !(how.needs_type && (resource == DeviceOf(mix.demand) || IsMigSlice(resource)));
}

}  // namespace

PreparedRequest::PreparedRequest(std::shared_ptr<const PodRequirements> requirements,
                                 ClusterState& cluster)
    : shared_(std::move(requirements)),
      cluster_(cluster),
      tenant_(cluster.TenantNamed(requirements_.ns)),
      selection_(SelectionNamed(request().select)),
      time_limits_(TimeLimitsOf(requirements_, *tenant_, cluster)) {
  if (selection_.weighs_congestion()) cluster.WatchCongestion();
  std::vector<Constraints> added;
  for (size_t shape = 0; shape < request().shapes.size(); ++shape) {
    ShapeReach& reach = shapes_.emplace_back();
    if (!requirements_.tolerated_resources.empty()) {
      reach.tolerated = ToleratedWith(requirements_, MayHold(requirements_, shape));
    }
    added.push_back(AddedByShape(requirements_, shape, reach.tolerated));
  }
  const auto suitabilities = cluster.SuitabilitiesFor(requirements_.constraints, added);
  for (size_t shape = 0; shape < shapes_.size(); ++shape)
    shapes_[shape].suitability = suitabilities[shape];
  for (const Constraints& nodes : requirements_.volumes) {
    const Constraints nothing;
    volumes_.push_back(cluster.SuitabilitiesFor(nodes, {&nothing, 1})[0]);
  }
  const auto has_device = [](const Shape& shape) { return !DeviceOf(shape.demand).empty(); };
  if (std::ranges::any_of(request().shapes, has_device)) {
    device_types_version_ = cluster.graph().device_types_version();
  }
  for (const Mix& mix : request().listed) AddCandidates({requirements_.request, &mix}, candidates_);
  if (complete()) return;
  for (Mix& mix : SmallestMixes(request())) AddCandidates(Kept(std::move(mix)), candidates_);
}

bool PreparedRequest::outdated() const {
  if (time_limits_ != TimeLimitsOf(requirements_, *tenant_, cluster_)) return true;
  return device_types_version_ && device_types_version_ != cluster_.graph().device_types_version();
}

Constraints PreparedRequest::ConstraintsOf(const Candidate& candidate) const {
  const Constraints& own = requirements_.constraints;
  Constraints constraints = AddedByShape(requirements_, candidate.mix.first_shape,
                                         ToleratedWith(requirements_, candidate.demand.total));
  for (const auto& [key, value] : own.selector) constraints.selector[key] = value;
  std::ranges::copy(own.tolerations, std::back_inserter(constraints.tolerations));
  return constraints;
}

CandidatePtr PreparedRequest::CandidateFor(const AppliedShape& applied) const {
  for (const auto& candidate : candidates_) {
    if (applied.Has(candidate->mix)) return candidate;
  }
  return MakeCandidate(Kept(applied.MixIn(request())));
}

std::vector<CandidatePtr> PreparedRequest::CandidatesFor(const Counts& counts) const {
  std::vector<CandidatePtr> found;
  std::ranges::copy_if(candidates_, std::back_inserter(found),
                       [&](const CandidatePtr& it) { return it->mix.counts == counts; });
  if (found.empty()) AddCandidates(Kept(MakeMix(request(), counts)), found);
  return found;
}

std::optional<AppliedShape> PreparedRequest::Apply(const Candidate& candidate,
                                                   const Supply& supply) const {
  const Mix& mix = candidate.mix;
  const Settings& settings = *request().shapes[mix.first_shape].settings;
  if (mix.device->type.empty() && (settings.gpu_memory > 0 || !settings.device.empty())) {
    return std::nullopt;
  }
  AppliedShape applied{.counts = mix.counts, .device = mix.device};
  for (const auto& [name, amount] : candidate.demand.total) {
    if (amount == 0 || name == kPods || IsTypeCounter(name)) continue;
    const Amount of_shape = mix.demand.total[name];
    const Amount of_claims = requirements_.claimed[name];
    const auto claim = supply.claims.find(name);
    const bool by_claim = claim != supply.claims.end();
    if (of_claims > 0 && !by_claim) return std::nullopt;
    if (!supply.Withholds(name)) {
      if (of_shape > 0 && !IsRequestable(name, of_shape)) return std::nullopt;
      continue;
    }
    // Some container really requests it.
    if (amount > of_shape + of_claims && !(by_claim && claim->second.requestable))
      return std::nullopt;
    if (of_shape == 0) continue;
    applied.withheld.push_back(name);
    if (!by_claim) continue;
    if (requirements_.advisory || !CanClaim(mix, name, claim->second)) return std::nullopt;
    applied.classes.Edit()[name] = claim->second.device_class;
  }
  return applied;
}

ContainerResources PreparedRequest::UsageIn(const AppliedShape& applied) const {
  const CandidatePtr candidate = CandidateFor(applied);
  if (applied.withheld.empty()) return candidate->usage;
  return UsageOf(requirements_, Deliver(requirements_, candidate->mix, applied).resources);
}

ContainerResources PreparedRequest::HeldIn(const AppliedShape& applied) const {
  ContainerResources usage = UsageIn(applied);
  usage.requests += requirements_.claimed;
  for (const auto& [resource, device_class] : *applied.classes) {
    usage.requests.Add(resource, CandidateFor(applied)->mix.demand.total[resource]);
  }
  for (const DeviceRequest& asked : ClaimFor(request(), applied, cluster_.graph())) {
    usage.requests.Add(asked.device_class + std::string(kClassQuotaSuffix), asked.count * kUnit);
  }
  return usage;
}

Sparse<Resources> PreparedRequest::MostHeld(const Resources& held, NodeId node) const {
  Sparse<Resources> most;
  for (const auto& [name, amount] : *requirements_.may_claim) {
    const NodeKind& kind = cluster_.graph().kind(node);
    const Amount more = std::min(amount, kind.recovered.free[name] - held[name]);
    if (more <= 0 || !kind.supply.claims.contains(name)) continue;
    if (!most.is_set()) most.Edit() = held;
    most.Edit().Add(name, more);
  }
  return most;
}

bool PreparedRequest::CanChangeInPlace(const AppliedShape& from, const AppliedShape& to) const {
  return from == to || orslot::CanChangeInPlace(
                           requirements_, Deliver(requirements_, CandidateFor(from)->mix, from),
                           Deliver(requirements_, CandidateFor(to)->mix, to));
}

void PreparedRequest::AddCandidates(const MixPtr& mix,
                                    std::vector<CandidatePtr>& candidates) const {
  int choice = 0;
  for (const DeviceChoice& device :
       ChoicesFor(request(), *mix, cluster_.graph(), cluster_.config().prices)) {
    candidates.push_back(MakeCandidate(
        device.type.empty() ? mix : Kept(MakeMix(request(), mix->counts, device)), choice++));
  }
}

CandidatePtr PreparedRequest::MakeCandidate(MixPtr kept, int choice) const {
  const Mix& mix = *kept;
  auto candidate = std::make_shared<Candidate>(Candidate{std::move(kept)});
  candidate->slots = std::accumulate(mix.counts.begin(), mix.counts.end(), 0);
  candidate->choice = choice;
  candidate->limit = LimitIn(mix, requirements_.time_limit, time_limits_);
  candidate->duration = Least(mix.duration, Least(candidate->limit, requirements_.deadline));
  candidate->usage = UsageOf(requirements_, Deliver(requirements_, mix, {}).resources);
  candidate->demand = mix.demand;
  candidate->demand.total.RaiseTo(candidate->usage.requests);
  for (const std::string& alias : requirements_.aliases) candidate->demand.total.Erase(alias);
  candidate->demand.total += requirements_.claimed;
  if (const Amount part = requirements_.claimed[mix.demand.gpu_resource] % kUnit; part > 0)
    candidate->demand.fractions.push_back({part, 1});
  candidate->lowest_rate = cluster_.config().prices.LowestRateOf(candidate->demand.total);
  const ShapeReach& widest = shapes_[mix.first_shape];
  const std::vector<std::string> tolerated = ToleratedWith(requirements_, candidate->demand.total);
  candidate->suitability = widest.suitability;
  if (tolerated == widest.tolerated) return candidate;
  const Constraints added = AddedByShape(requirements_, mix.first_shape, tolerated);
  candidate->suitability = cluster_.SuitabilitiesFor(requirements_.constraints, {&added, 1})[0];
  return candidate;
}

PreparedPtr PreparedRequests::For(const PodRequirements& requirements,
                                  std::shared_ptr<const PodRequirements> shared) {
  if (const auto known = kept_.find(requirements); known != kept_.end()) {
    if (!(*known)->outdated()) return *known;
    kept_.erase(known);
  }
  if (bytes_ >= sweep_at_) {
    std::erase_if(kept_, [](const PreparedPtr& prepared) { return prepared.use_count() == 1; });
    bytes_ = 0;
    for (const PreparedPtr& prepared : kept_) bytes_ += BytesOf(*prepared);
    sweep_at_ = 2 * bytes_ + kSpareRequestBytes;
  }
  if (!shared) shared = std::make_shared<PodRequirements>(requirements);
  PreparedPtr prepared = std::make_shared<const PreparedRequest>(std::move(shared), cluster_);
  bytes_ += BytesOf(*prepared);
  return *kept_.insert(std::move(prepared)).first;
}

}  // namespace orslot

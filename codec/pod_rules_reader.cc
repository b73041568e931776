#include "codec/pod_rules_reader.h"

#include <fmt/format.h>
#include <algorithm>

#include "codec/fields.h"
#include "model/text/unskimmed.h"

namespace orslot {
namespace {

constexpr std::string_view kEveryAddress = "0.0.0.0";

struct HostPort {
  std::string port;  // The key of its label: "/TCP/80".
  std::string address;

  std::string On(std::string_view ip) const { return fmt::format("{}/{}", port, ip); }
};

std::vector<HostPort> ReadHostPorts(Value spec) {
  // The API server gives these a hostPort too, but not in a template.
  const bool on_host = spec["hostNetwork"].text() == "true";
  std::vector<HostPort> found;
  const auto read = [&](Value container) {
    if (!Unskimmed::MayHave(container["ports"], "hostPort")) return;
    const Unskimmed ports(container["ports"]);
    for (const Value port : ports.value()) {
      const std::string_view number = port[on_host ? "containerPort" : "hostPort"].text();
      if (number.empty() || number == "0" || found.size() == kMostPodTerms) continue;
      const std::string_view protocol = port["protocol"].text();
      const std::string_view address = port["hostIP"].text();
      found.push_back({fmt::format("/{}/{}", protocol.empty() ? "TCP" : protocol, number),
                       std::string(address.empty() ? kEveryAddress : address)});
    }
  };
  for (const Value container : spec["initContainers"]) {
    if (container["restartPolicy"].text() == "Always") read(container);
  }
  for (const Value container : spec["containers"]) read(container);
  return found;
}

// `labels` give the values for its `matchLabelKeys` and `mismatchLabelKeys`.
LabelSelector ReadSelectorOf(Value term, Value labels) {
  Constraints selector = ReadLabelSelector(term["labelSelector"]);
  if (!term["labelSelector"]) return LabelSelector(selector);
  for (const auto& [keys, op] :
       {std::pair("matchLabelKeys", "In"), std::pair("mismatchLabelKeys", "NotIn")}) {
    for (const Value key : term[keys]) {
      if (const Value value = labels[key.text()])
        selector.affinity.push_back({{key.str(), op, {value.str()}}});
    }
  }
  return LabelSelector(selector);
}

PodTerms ReadRequiredTerms(Value affinity, const std::string& ns, Value labels) {
  PodTerms terms;
  for (const Value entry : affinity["requiredDuringSchedulingIgnoredDuringExecution"]) {
    if (terms.size() == kMostPodTerms) break;
    PodTerm& term = terms.emplace_back(PodTerm{.selector = ReadSelectorOf(entry, labels),
                                               .topology_key = entry["topologyKey"].str()});
    std::ranges::copy(ReadStringSet(entry["namespaces"]), std::back_inserter(term.namespaces));
    if (const Value selector = entry["namespaceSelector"]) {
      term.namespace_selector.emplace(ReadLabelSelector(selector));
    } else if (term.namespaces.empty()) {
      term.namespaces = {ns};
    }
  }
  return terms;
}

SpreadConstraint ReadSpread(Value entry, const std::string& ns, Value labels) {
  const auto or_one = [](Value count) {
    return count ? static_cast<int>(count.AsInteger(1, INT32_MAX)) : 1;
  };
  return {.term = {ReadSelectorOf(entry, labels), {ns}, std::nullopt, entry["topologyKey"].str()},
          .max_skew = or_one(entry["maxSkew"]),
          .min_domains = or_one(entry["minDomains"]),
          .honors_affinity = entry["nodeAffinityPolicy"].text() != "Ignore",
          .honors_taints = entry["nodeTaintsPolicy"].text() == "Honor"};
}

}  // namespace

LabelDigests ReadPodLabels(Value pod) {
  const Value own = pod["metadata"]["labels"];
  LabelDigests labels;
  labels.Reserve(own.size());
  for (const Value label : own) labels.Add(label.key(), label.text());
  for (const HostPort& taken : ReadHostPorts(pod["spec"])) {
    labels.Add(taken.port, "");
    labels.Add(taken.On(taken.address), "");
  }
  for (const VolumeUse& use : ReadVolumeUses(pod)) {
    if (!use.ephemeral) labels.Add(LabelOfVolumeClaim(use.claim), "");
  }
  return labels;
}

PodRules ReadPodRules(Value pod, const std::string& ns, const LabelDigests& labels, bool exists) {
  const Value spec = pod["spec"];
  const Value own = pod["metadata"]["labels"];
  const Value unmerged = exists ? Value() : own;
  PodRules rules{ReadRequiredTerms(spec["affinity"]["podAffinity"], ns, unmerged),
                 ReadRequiredTerms(spec["affinity"]["podAntiAffinity"], ns, unmerged)};
  for (const Value entry : spec["topologySpreadConstraints"]) {
    if (entry["whenUnsatisfiable"].text() != "DoNotSchedule" ||
        rules.spread.size() == kMostPodTerms)
      continue;
    rules.spread.push_back(ReadSpread(entry, ns, own));
  }
  for (const HostPort& wanted : ReadHostPorts(spec)) {
    const auto shun = [&](const std::string& key) {
      rules.host_ports.push_back(TermForLabel(key, kEachNode));
    };
    shun(wanted.address == kEveryAddress ? wanted.port : wanted.On(wanted.address));
    if (wanted.address != kEveryAddress) shun(wanted.On(kEveryAddress));
  }
  for (const PodTerm& term : rules.affinity)
    rules.selects_itself.push_back(term.selector.Matches(labels));
  for (const SpreadConstraint& each : rules.spread)
    rules.selects_itself.push_back(each.term.selector.Matches(labels));
  return rules;
}

std::shared_ptr<const PodTerms> ReadAntiAffinity(Value pod, const std::string& ns) {
  PodTerms terms = ReadRequiredTerms(pod["spec"]["affinity"]["podAntiAffinity"], ns, {});
  return terms.empty() ? nullptr : std::make_shared<PodTerms>(std::move(terms));
}

std::vector<VolumeUse> ReadVolumeUses(Value pod) {
  std::vector<VolumeUse> uses;
  const Value skimmed = pod["spec"]["volumes"];
  if (!Unskimmed::MayHave(skimmed, "persistentVolumeClaim") &&
      !Unskimmed::MayHave(skimmed, "ephemeral"))
    return uses;
  const Unskimmed volumes(skimmed);
  for (const Value volume : volumes.value()) {
    if (const Value named = volume["persistentVolumeClaim"])
      uses.push_back({named["claimName"].str()});
    if (volume["ephemeral"])
      uses.push_back({pod["metadata"]["name"].str() + '-' + volume["name"].str(), true});
  }
  return uses;
}

}  // namespace orslot

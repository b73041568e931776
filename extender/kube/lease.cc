#include "extender/kube/lease.h"

#include <limits>

namespace orslot {
namespace {

constexpr std::string_view kAddress = "orslot.io/address";
constexpr std::string_view kSuccessor = "orslot.io/successor";
constexpr std::string_view kSuccessorAddress = "orslot.io/successor-address";

int64_t Count(Value value) {
  return value ? value.AsInteger(0, std::numeric_limits<int32_t>::max()) : 0;
}

void AddUnlessEmpty(JsonObject& object, std::string_view key, const std::string& text) {
  if (!text.empty()) object.Add(key, text);
}

}  // namespace

Lease Lease::Read(Value object) {
  const Value metadata = object.Require("metadata");
  const Value spec = object["spec"];
  Lease lease{.version = metadata["resourceVersion"].str(),
              .holder = {.identity = spec["holderIdentity"].str()},
              .duration = std::chrono::seconds(Count(spec["leaseDurationSeconds"])),
              .acquire_time = spec["acquireTime"].str(),
              .renew_time = spec["renewTime"].str(),
              .transitions = Count(spec["leaseTransitions"])};
  for (const std::string_view key : {"labels", "ownerReferences", "finalizers"}) {
    if (metadata[key]) lease.other_metadata.Add(key, metadata[key]);
  }
  for (const Value annotation : metadata["annotations"]) {
    if (annotation.key() == kAddress) {
      lease.holder.address = annotation.str();
    } else if (annotation.key() == kSuccessor) {
      lease.successor.identity = annotation.str();
    } else if (annotation.key() == kSuccessorAddress) {
      lease.successor.address = annotation.str();
    } else {
      lease.other_annotations.Add(annotation.key(), annotation);
    }
  }
  return lease;
}

std::string Lease::Manifest(const std::string& name) const {
  JsonObject annotations = other_annotations;
  AddUnlessEmpty(annotations, kAddress, holder.address);
  AddUnlessEmpty(annotations, kSuccessor, successor.identity);
  AddUnlessEmpty(annotations, kSuccessorAddress, successor.address);
  JsonObject metadata = other_metadata;
  metadata.Add("name", name).Add("annotations", annotations);
  AddUnlessEmpty(metadata, "resourceVersion", version);
  JsonObject spec{
      {"holderIdentity", holder.identity},
      {"leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(duration).count()},
      {"leaseTransitions", transitions}};
  AddUnlessEmpty(spec, "acquireTime", acquire_time);
  AddUnlessEmpty(spec, "renewTime", renew_time);
  return JsonObject{{"apiVersion", "coordination.k8s.io/v1"},
                    {"kind", "Lease"},
                    {"metadata", metadata},
                    {"spec", spec}}
      .text();
}

}  // namespace orslot

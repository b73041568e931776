#include "extender/writes/bodies.h"

#include <fmt/format.h>

#include "codec/allocation_object.h"
#include "codec/annotations.h"
#include "codec/owners.h"
#include "codec/stored.h"
#include "codec/usage_object.h"
#include "extender/kube/api.h"
#include "model/text/json_patch.h"

namespace orslot {
namespace {

std::string WholeSeconds(Time time) {
  return FormatTime(std::chrono::floor<std::chrono::seconds>(time));
}

HttpRequest Annotate(const PodRef& pod, std::string_view key, const std::string& value) {
  const JsonObject metadata{{"uid", pod.uid}, {"annotations", JsonObject{{key, value}}}};
  return {"PATCH", PathOf(pod), kMergePatchType, JsonObject{{"metadata", metadata}}.text()};
}

}  // namespace

std::string PathOf(const PodRef& pod) {
  return "/api/v1/namespaces/" + UrlEscape(pod.ns) + "/pods/" + UrlEscape(pod.name);
}

std::string PathOfOurs(std::string_view resource, const std::string& ns, const std::string& name) {
  return fmt::format("/apis/orslot.io/v1alpha1{}/{}{}",
                     ns.empty() ? "" : "/namespaces/" + UrlEscape(ns), resource,
                     name.empty() ? "" : "/" + UrlEscape(name));
}

std::string PathOfClaims(const std::string& ns) {
  return "/apis/resource.k8s.io/v1/namespaces/" + UrlEscape(ns) + "/resourceclaims";
}

std::string PathOfVersion(std::string_view api_version) {
  const size_t slash = api_version.find('/');
  if (slash == std::string_view::npos) return "/api/" + UrlEscape(api_version);
  return fmt::format("/apis/{}/{}", UrlEscape(api_version.substr(0, slash)),
                     UrlEscape(api_version.substr(slash + 1)));
}

std::string PathOf(const ObjectRef& object, const std::string& ns, std::string_view resource) {
  if (resource.empty()) return "";
  return fmt::format("{}/namespaces/{}/{}/{}", PathOfVersion(object.api_version), UrlEscape(ns),
                     UrlEscape(resource), UrlEscape(object.name));
}

std::string PathOfController(const ObjectRef& owner, const std::string& ns) {
  return PathOf(owner, ns, ResourceOfOwner(owner));
}

HttpRequest ApplyRequest(const std::string& path, std::string_view kind, const JsonObject& metadata,
                         JsonObject fields) {
  fields.Add("apiVersion", "orslot.io/v1alpha1").Add("kind", kind).Add("metadata", metadata);
  return {"PATCH", path + "?fieldManager=orslot&force=true", kApplyPatchType, fields.text()};
}

HttpRequest StatusPatch(const PodRef& pod, const JsonObject& status,
                        std::string_view resource_version) {
  JsonObject metadata{{"uid", pod.uid}};
  if (!resource_version.empty()) metadata.Add("resourceVersion", resource_version);
  return {"PATCH", PathOf(pod) + "/status", kStrategicPatchType,
          JsonObject{{"metadata", metadata}, {"status", status}}.text()};
}

HttpRequest BindingRequest(const PodRef& pod, const std::string& node,
                           const std::optional<Grant>& grant) {
  JsonObject metadata{{"name", pod.name}, {"uid", pod.uid}};
  if (grant) {
    JsonObject annotations{{annotation::kShape, grant->shape},
                           {annotation::kGrant, EncodeGrant(*grant, pod.uid)}};
    if (grant->workers > 0)
      annotations.Add(annotation::kWorkerCount, std::to_string(grant->workers));
    std::vector<int> cards;
    for (const Footprint::CardShare& share : grant->footprint.cards) cards.push_back(share.card);
    if (!cards.empty()) annotations.Add(annotation::kGpus, fmt::to_string(fmt::join(cards, ",")));
    metadata.Add("annotations", annotations);
  }
  return {"POST", PathOf(pod) + "/binding", kJsonType,
          JsonObject{{"apiVersion", "v1"},
                     {"kind", "Binding"},
                     {"metadata", metadata},
                     {"target", JsonObject{{"kind", "Node"}, {"name", node}}}}
              .text()};
}

HttpRequest DeleteRequest(const PodRef& pod, std::string_view resource_version) {
  JsonObject preconditions{{"uid", pod.uid}};
  if (!resource_version.empty()) preconditions.Add("resourceVersion", resource_version);
  return {"DELETE", PathOf(pod), kJsonType, JsonObject{{"preconditions", preconditions}}.text()};
}

HttpRequest EvictionRequest(const PodRef& pod, bool dry_run, std::string_view resource_version) {
  JsonObject preconditions{{"uid", pod.uid}};
  if (!resource_version.empty()) preconditions.Add("resourceVersion", resource_version);
  JsonObject options{{"preconditions", preconditions}};
  if (dry_run) options.Add("dryRun", JsonArray{"All"});
  return {"POST", PathOf(pod) + "/eviction", kJsonType,
          JsonObject{{"apiVersion", "policy/v1"},
                     {"kind", "Eviction"},
                     {"metadata", JsonObject{{"name", pod.name}, {"namespace", pod.ns}}},
                     {"deleteOptions", options}}
              .text()};
}

HttpRequest RecordRequest(const PodRef& pod, const Cleared& cleared) {
  const JsonObject metadata{
      {"uid", pod.uid},
      {"annotations", JsonObject{{annotation::kCleared, EncodeCleared(cleared)}}}};
  return {"PATCH", PathOf(pod), kMergePatchType, JsonObject{{"metadata", metadata}}.text()};
}

HttpRequest EraseRequest(const PodRef& pod, const Cleared& cleared) {
  const std::string path =
      JsonPatch(Value()).root()["metadata"]["annotations"][annotation::kCleared].path;
  const JsonArray operations{
      JsonObject{{"op", "test"}, {"path", path}, {"value", EncodeCleared(cleared)}},
      JsonObject{{"op", "remove"}, {"path", path}}};
  return {"PATCH", PathOf(pod), kJsonPatchType, operations.text()};
}

HttpRequest FailRequest(const action::Fail& fail, std::string_view resource_version) {
  return StatusPatch(fail.pod,
                     {{"phase", "Failed"}, {"reason", "WaitTimeout"}, {"message", fail.message}},
                     resource_version);
}

HttpRequest RequestFor(const action::EndRun& end, Time /*now*/) {
  const JsonObject patch{
      {"metadata", JsonObject{{"uid", end.pod.uid}}},
      {"spec", JsonObject{{"activeDeadlineSeconds", action::EndRun::kDeadline.count()}}}};
  return {"PATCH", PathOf(end.pod), kMergePatchType, patch.text()};
}

HttpRequest RequestFor(const action::Wake& wake, Time now) {
  return Annotate(wake.pod, annotation::kWake, FormatTime(now));
}

HttpRequest RequestFor(const action::SaveReservation& save, Time /*now*/) {
  return Annotate(save.pod, save.in_team ? annotation::kReservedInTeam : annotation::kReserved,
                  save.nodes);
}

HttpRequest RequestFor(const action::ChangeClaim& change, Time /*now*/) {
  using How = action::ChangeClaim::How;
  constexpr std::string_view kRemoveFinalizers = "$deleteFromPrimitiveList/finalizers";
  const std::string path = PathOfClaims(change.claim.ns) + "/" + UrlEscape(change.claim.name);
  JsonObject metadata{{"uid", change.claim.uid}};
  if (!change.version.empty()) metadata.Add("resourceVersion", change.version);
  if (change.how == How::kDelete) {
    return {"DELETE", path, kJsonType, JsonObject{{"preconditions", metadata}}.text()};
  }
  if (change.how == How::kKeep) {
    metadata.Add("finalizers", JsonArray{kGuardFinalizer})
        .Add(kRemoveFinalizers, JsonArray{"resource.kubernetes.io/delete-protection"})
        // Or kube-scheduler would come back to it, and not make its pod a new one.
        .Add("annotations", JsonObject{{kExtendedResourceClaim, Json()}});
  }
  if (change.how == How::kLetGo) metadata.Add(kRemoveFinalizers, JsonArray{kGuardFinalizer});
  if (change.how != How::kDeallocate) {
    return {"PATCH", path, kStrategicPatchType, JsonObject{{"metadata", metadata}}.text()};
  }
  const JsonObject patch{
      {"metadata", metadata},
      {"status", JsonObject{{"allocation", Json()}, {"devices", Json()}, {"reservedFor", Json()}}}};
  return {"PATCH", path + "/status", kMergePatchType, patch.text()};
}

HttpRequest RequestFor(const action::Nominate& nominate, Time /*now*/) {
  return StatusPatch(nominate.pod, {{"nominatedNodeName", nominate.node}});
}

HttpRequest RequestFor(const action::Report& report, Time /*now*/) {
  JsonObject condition{{"type", kAdmittedCondition},
                       {"status", report.reason ? "False" : "True"},
                       {"reason", report.reason ? NameOf(*report.reason) : "Granted"},
                       {"message", report.message},
                       {"lastTransitionTime", WholeSeconds(report.since)}};
  // Rounded up, so that a restart never shortens its wait timeout.
  if (report.unblocked) {
    condition.Add("lastProbeTime",
                  FormatTime(std::chrono::ceil<std::chrono::seconds>(*report.unblocked)));
  }
  return StatusPatch(report.pod, {{"conditions", JsonArray{condition}}});
}

HttpRequest RequestFor(const action::Notice& notice, Time now) {
  const PodRef& object = notice.object;
  const std::string ns = object.ns.empty() ? "default" : object.ns;
  // `kubectl describe node` finds a node's events by its name in place of its UID.
  const JsonObject involved{{"apiVersion", notice.api_version},
                            {"kind", notice.kind},
                            {"namespace", object.ns},
                            {"name", object.name},
                            {"uid", object.uid.empty() ? object.name : object.uid}};
  return {"POST", "/api/v1/namespaces/" + UrlEscape(ns) + "/events", kJsonType,
          JsonObject{{"metadata", JsonObject{{"generateName", "orslot-"}}},
                     {"involvedObject", involved},
                     {"type", notice.warning ? "Warning" : "Normal"},
                     {"reason", notice.reason},
                     {"message", notice.message},
                     {"source", JsonObject{{"component", "orslot"}}},
                     {"firstTimestamp", WholeSeconds(now)},
                     {"lastTimestamp", WholeSeconds(now)},
                     {"count", 1}}
              .text()};
}

HttpRequest RequestFor(const action::SaveAllocation& save, Time /*now*/) {
  // A status write ignores metadata, so only a test can tie it to this object.
  const JsonArray operations{
      JsonObject{{"op", "test"}, {"path", "/metadata/uid"}, {"value", save.uid}},
      JsonObject{{"op", "add"}, {"path", "/status"}, {"value", ToJson(save.status)}}};
  return {"PATCH", PathOfOurs("allocations", "", save.name) + "/status", kJsonPatchType,
          operations.text()};
}

HttpRequest RequestFor(const action::Manage& manage, Time /*now*/) {
  const JsonObject labels{{kManagedLabel, "true"}};
  return {"PATCH", "/api/v1/namespaces/" + UrlEscape(manage.ns), kMergePatchType,
          JsonObject{{"metadata", JsonObject{{"labels", labels}}}}.text()};
}

HttpRequest RequestFor(const action::SaveUsage& save, Time /*now*/) {
  const UsageRecord& record = save.record;
  const std::string name = NameOfUsageRecord(record.ns, record.month);
  const JsonObject labels{{kMonthLabel, FormatMonth(record.month)}};
  return ApplyRequest(PathOfOurs("usagerecords", "", name), "UsageRecord",
                      {{"name", name}, {"labels", labels}},
                      {{"asOf", FormatTime(record.as_of)}, {"usage", ToJson(record)}});
}

HttpRequest RequestFor(const action::DeleteUsage& expired, Time /*now*/) {
  return {"DELETE", PathOfOurs("usagerecords", "", NameOfUsageRecord(expired.ns, expired.month))};
}

}  // namespace orslot

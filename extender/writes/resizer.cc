#include "extender/writes/resizer.h"

#include <fmt/format.h>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/owners.h"
#include "codec/pod_reader.h"
#include "codec/shape_profile.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"
#include "model/text/json_patch.h"

namespace orslot {
namespace {

class Resizer {
 public:
  Resizer(KubeApi& api, const CallOptions& options, const action::Resize& resize, int attempt,
          bool dry_run)
      : api_(api), options_(options), resize_(resize), attempt_(attempt), dry_run_(dry_run) {}

  GroupResult Resize(const ObjectRef& owner) const {
    const std::string path = PathOfController(owner, resize_.pod.ns);
    if (path.empty()) return Scale(owner);
    HttpResponse read = CallAndLog(api_, {"GET", path}, options_);
    if (!read.ok()) return Failed(read);
    const Document document = Document::ParseJson(std::move(read.body));
    const Value object = document.root();
    if (!IsLive(object, owner.uid)) return Refused("it has been deleted");
    // Anybody can write an owner into a pod.
    Document requesting;
    const std::string profile = AnnotationsOf(TemplateOf(object))[annotation::kProfile].str();
    if (!profile.empty()) {
      HttpResponse named =
          CallAndLog(api_, {"GET", PathOfOurs("shapeprofiles", "", profile)}, options_);
      if (!named.ok()) return Failed(named);
      const Document found = Document::ParseJson(std::move(named.body));
      requesting = WithProfile(object, {profile, RequestOfProfile(found.root())});
    }
    const Value pod_template = TemplateOf(profile.empty() ? object : requesting.root());
    if (SourceOf(AnnotationsOf(pod_template)) != resize_.request) {
      return profile.empty() ? Refused("its template has no such request")
                             : GroupResult{Outcome::kOutdated};
    }
    if (RollsOut(object)) return Refused("its strategy is not Recreate");
    if (owner.kind == "Job") return ResizeJob(object, path);
    // A Deployment would set its ReplicaSet back.
    const ObjectRef above = RefTo(ControllerOf(object));
    const bool is_owned =
        owner.kind == "ReplicaSet" && !above.kind.empty() && above.kind != owner.kind;
    return is_owned ? Resize(above) : Scale(owner);
  }

 private:
  GroupResult ResizeJob(Value job, const std::string& path) const {
    JsonPatch patch(job);
    const JsonPatch::Place spec = patch.root()["spec"];
    const std::string_view parallelism = spec.value["parallelism"].text();
    if (parallelism != spec.value["completions"].text()) {
      return Refused("its parallelism and its completions differ");
    }
    if (parallelism == std::to_string(resize_.workers)) return {Outcome::kDone};
    if (job["status"]["succeeded"]) return Refused("some of its work is done");
    patch.Require(patch.root()["metadata"]["uid"]);
    for (const char* field : {"parallelism", "completions"}) {
      patch.Require(spec[field]);
      patch.Put(spec[field], resize_.workers);
    }
    return Write({"PATCH", path, kJsonPatchType, patch.text()});
  }

  GroupResult Scale(const ObjectRef& owner) const {
    const std::optional<std::string> resource = FindScalable(api_, options_, owner);
    if (!resource) return Failed({});
    if (resource->empty()) return Refused("it has no scale subresource");
    const JsonObject scale{{"metadata", JsonObject{{"uid", owner.uid}}},
                           {"spec", JsonObject{{"replicas", resize_.workers}}}};
    return Write({"PATCH", PathOf(owner, resize_.pod.ns, *resource) + "/scale", kMergePatchType,
                  scale.text()});
  }

  GroupResult Write(HttpRequest request) const {
    if (dry_run_) request.path += "?dryRun=All";
    const HttpResponse response = CallAndLog(api_, request, options_);
    return response.ok() ? GroupResult{Outcome::kDone} : Failed(response);
  }

  GroupResult Failed(const HttpResponse& response) const {
    if (!MayPass(response)) return Refused(DescribeFailure(response));
    return attempt_ < kAttempts ? GroupResult() : GroupResult{Outcome::kFailed};
  }

  GroupResult Refused(std::string_view why) const {
    return {Outcome::kRefused,
            fmt::format("{} {} could not be given {} workers: {}", resize_.owner.kind,
                        resize_.owner.name, resize_.workers, why)};
  }

  KubeApi& api_;
  const CallOptions& options_;
  const action::Resize& resize_;
  const int attempt_;
  const bool dry_run_;
};

}  // namespace

GroupResult TryResize(KubeApi& api, const CallOptions& options, const action::Resize& resize,
                      int attempt, bool dry_run) {
  return Resizer(api, options, resize, attempt, dry_run).Resize(resize.owner);
}

std::optional<std::string> FindScalable(KubeApi& api, const CallOptions& options,
                                        const ObjectRef& owner) {
  const bool is_built_in = owner.api_version == "apps/v1" || owner.api_version == "batch/v1";
  if (is_built_in && !ResourceOfOwner(owner).empty()) return std::string(ResourceOfOwner(owner));
  HttpResponse read = CallAndLog(api, {"GET", PathOfVersion(owner.api_version)}, options);
  if (!read.ok()) return MayPass(read) ? std::nullopt : std::optional<std::string>("");
  const Document discovery = Document::ParseJson(std::move(read.body));
  const Value resources = discovery.root()["resources"];
  for (const Value resource : resources) {
    const std::string name = resource["name"].str();
    if (resource["kind"].text() == owner.kind && FindEntry(resources, "name", name + "/scale")) {
      return name;
    }
  }
  return "";
}

std::optional<bool> MayWriteOwner(KubeApi& api, const CallOptions& options, Value user,
                                  const ObjectRef& owner, const std::string& ns,
                                  const std::string& resource) {
  const size_t slash = owner.api_version.find('/');
  const std::string group = slash == std::string::npos ? "" : owner.api_version.substr(0, slash);
  for (const char* verb : {"update", "patch"}) {
    for (const char* subresource : {"status", "", "scale"}) {
      const JsonObject attributes{{"namespace", ns},
                                  {"verb", verb},
                                  {"group", group},
                                  {"resource", resource},
                                  {"subresource", subresource},
                                  {"name", owner.name}};
      const JsonObject spec{{"user", user["username"]},
                            {"uid", user["uid"]},
                            {"groups", user["groups"]},
                            {"extra", user["extra"]},
                            {"resourceAttributes", attributes}};
      HttpResponse answer =
          CallAndLog(api,
                     {"POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", kJsonType,
                      JsonObject{{"spec", spec}}.text()},
                     options);
      if (!answer.ok()) return std::nullopt;
      if (Document::ParseJson(std::move(answer.body)).root()["status"]["allowed"].text() == "true")
        return true;
    }
  }
  return false;
}

}  // namespace orslot

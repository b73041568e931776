#include "extender/server/profiles.h"

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_reader.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr Duration kFirstListTimeout = std::chrono::seconds(1);

}  // namespace

Profiles::Profiles(KubeApi* api, const Config& config) : api_(api), config_(config) {
  if (api_ == nullptr) {
    Publish();
    return;
  }
  reflector_.emplace(
      *api_, Reflector::Options{PathOfOurs("shapeprofiles"), config.api.watch_timeout},
      Reflector::Callbacks{[this] { watched_ = {}; }, std::bind_front(&Profiles::Note, this),
                           [this] { Publish(); }});
}

bool Profiles::MayApply(Value object) const {
  const ProfilesPtr profiles = Current({});
  try {
    return profiles == nullptr || profiles->Concern(TemplateOf(object));
  } catch (const InputError&) {
    return true;  // Apply will say what is wrong with it.
  }
}

std::optional<Document> Profiles::Apply(Value object, const std::string& ns,
                                        Duration timeout) const {
  const Value pod = TemplateOf(object);
  ProfilesPtr profiles = Current(kFirstListTimeout);
  if (profiles == nullptr) profiles = std::make_shared<ShapeProfiles>();
  // One `kubectl apply` can make a profile and its pod before the watch has told of the first.
  const std::string name = AnnotationsOf(pod)[annotation::kProfile].str();
  if (!name.empty() && !profiles->Has(name)) {
    if (const std::optional<Document> fresh = Get(PathOfOurs("shapeprofiles", "", name), timeout)) {
      auto more = std::make_shared<ShapeProfiles>();
      more->Set(ReadShapeProfile(fresh->root(), config_.scheduler.gpu_resource));
      profiles = std::move(more);
    }
  }
  const ShapeProfile* const profile = profiles->For(pod, [&] {
    const std::optional<Document> read = Get("/api/v1/namespaces/" + UrlEscape(ns), timeout);
    return read ? ReadLabels(read->root()["metadata"]["labels"]) : Labels();
  });
  if (profile == nullptr) return std::nullopt;
  return WithProfile(object, *profile);
}

Profiles::ProfilesPtr Profiles::Current(Duration patience) const {
  std::unique_lock lock(mutex_);
  published_.wait_for(lock, patience, [&] { return current_ != nullptr; });
  return current_;
}

void Profiles::Publish() {
  const std::lock_guard lock(mutex_);
  current_ = std::make_shared<ShapeProfiles>(watched_);
  published_.notify_all();
}

void Profiles::Note(Change change, Value object) {
  const ShapeProfile profile = ReadShapeProfile(object, config_.scheduler.gpu_resource);
  change == Change::kDeleted ? watched_.Remove(profile.name) : watched_.Set(profile);
  if (change != Change::kListed) Publish();
  if (change != Change::kDeleted) Report(object, profile, change == Change::kListed);
}

// Each replica may write it. Only a list overrules another's word, so two releases that disagree do
// not take turns for ever.
void Profiles::Report(Value object, const ShapeProfile& profile, bool listed) {
  const Value metadata = object["metadata"];
  const Value said = FindEntry(object["status"]["conditions"], "type", "Valid");
  if (said["observedGeneration"].text() == metadata["generation"].text() &&
      (!listed || said["message"].text() == profile.problem)) {
    return;
  }
  const bool valid = profile.problem.empty();
  const std::string_view status = valid ? "True" : "False";
  const std::string since =
      said["status"].text() == status
          ? said["lastTransitionTime"].str()
          : FormatTime(std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
  const JsonObject condition{{"type", "Valid"},
                             {"status", status},
                             {"reason", valid ? "Valid" : "Invalid"},
                             {"message", profile.problem},
                             {"observedGeneration", metadata["generation"]},
                             {"lastTransitionTime", since}};
  const JsonObject patch{{"metadata", JsonObject{{"resourceVersion", metadata["resourceVersion"]}}},
                         {"status", JsonObject{{"conditions", JsonArray().Add(condition)}}}};
  const HttpRequest request{"PATCH", PathOfOurs("shapeprofiles", "", profile.name) + "/status",
                            kMergePatchType, patch.text()};
  writer_.Submit(profile.name, [this, request](int /*attempt*/) {
    const HttpResponse response = CallAndLog(*api_, request, {.stop = writer_.stop_token()});
    // After a conflict, the watch brings the newer version.
    return MayPass(response) && response.status != 409 ? WorkPool::Then::kRetry
                                                       : WorkPool::Then::kDone;
  });
}

// Empty if there is no such object.
std::optional<Document> Profiles::Get(const std::string& path, Duration timeout) const {
  if (api_ == nullptr) return std::nullopt;
  HttpResponse read = api_->Call({"GET", path}, {timeout});
  if (MayPass(read)) throw InputError("orslot could not look up its ShapeProfile: try again");
  if (!read.ok()) return std::nullopt;
  return Document::ParseJson(std::move(read.body));
}

}  // namespace orslot

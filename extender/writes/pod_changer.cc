#include "extender/writes/pod_changer.h"

#include <spdlog/spdlog.h>

#include "codec/annotations.h"
#include "codec/claim_object.h"
#include "codec/fields.h"
#include "codec/mark_patches.h"
#include "codec/owners.h"
#include "codec/pod_patches.h"
#include "codec/shape_profile.h"
#include "extender/server/thread_reader.h"
#include "extender/writes/bodies.h"

namespace orslot {
namespace {

HttpRequest Patch(const PodRef& pod, const JsonPatch& patch, const char* subresource = "") {
  return {"PATCH", PathOf(pod) + subresource, kJsonPatchType, patch.text()};
}

PodChanger::Result AgainOrGiveUp(int attempt) {
  return attempt < kAttempts ? PodChanger::Result() : Outcome::kFailed;
}

}  // namespace

template <typename Change>
PodChanger::Result PodChanger::WithPod(const PodRef& pod, Outcome if_gone, Change change) const {
  HttpResponse read = Call({"GET", PathOf(pod)});
  if (read.status == 404) return if_gone;
  if (!read.ok()) return std::nullopt;
  const Document object = Document::ParseJson(std::move(read.body));
  if (!IsLive(object.root(), pod.uid)) return if_gone;
  return change(object.root(), ThreadPodReader(pod_options_).Read(object.root()));
}

PodChanger::Result PodChanger::Try(const action::Ungate& ungate, int attempt) const {
  return WithPod(ungate.pod, Outcome::kFailed, [&](Value object, const Pod& pod) -> Result {
    if (!pod.requirements || !pod.pending->record || pod.requirements->source != ungate.request) {
      return Outcome::kFailed;
    }
    const AdmissionRecord& record = *pod.pending->record;
    const bool same_shape = record.applied == ungate.applied;
    if (!pod.pending->gated) return same_shape ? Outcome::kDone : Outcome::kFailed;

    if (const std::string& claim = pod.pending->our_claim; !claim.empty()) {
      const Result written = WriteClaim(ungate, claim, attempt);
      if (written != Outcome::kDone) return written;
    }
    if (const JsonPatch resize = ResizePatch(object, pod, ungate.applied); !resize.empty()) {
      const HttpResponse resized = Call(Patch(ungate.pod, resize, "/resize"));
      if (MayPass(resized)) return AgainOrGiveUp(attempt);
      // A pod that cannot be brought back to its own shape goes as it is, and pays for that.
      if (!resized.ok() && (!same_shape || record.edited)) return Outcome::kRefused;
    }
    const HttpResponse released =
        Call(Patch(ungate.pod, UngatePatch(object, pod, ungate.applied, ungate.ticket)));
    if (released.ok()) return Outcome::kDone;
    // A failed test is a 422 like any other refusal, so a refusal gets one more look.
    return MayPass(released) || attempt == 0 ? AgainOrGiveUp(attempt) : Outcome::kRefused;
  });
}

PodChanger::Result PodChanger::Try(const action::Replace& replace, int attempt) const {
  return WithPod(replace.pod, Outcome::kDone, [&](Value object, const Pod& pod) -> Result {
    const std::optional<bool> returns = WouldBeMadeAgain(object, pod);
    if (!returns) return std::nullopt;
    if (!*returns) {
      const JsonPatch reprieve = ReprievePatch(object);
      if (!reprieve.empty() && !Call(Patch(replace.pod, reprieve)).ok()) return std::nullopt;
      return Outcome::kRefused;
    }
    // A controller whose watch misses both a pod's creation and its deletion waits for it for
    // hours.
    if (api_.recovering()) return std::nullopt;
    // Both writes name a version, so a pod that is orphaned or bound from here on is spared too.
    std::string version = object["metadata"]["resourceVersion"].str();
    if (const JsonPatch mark = MarkPatch(object, replace.lineage); !mark.empty()) {
      HttpResponse marked = Call(Patch(replace.pod, mark));
      // Once the pod may be marked there is no giving up: its Job no longer tracks it.
      if (MayPass(marked) || (!marked.ok() && pod.pending->replacing)) return std::nullopt;
      if (!marked.ok()) return AgainOrGiveUp(attempt);
      version =
          Document::ParseJson(std::move(marked.body)).root()["metadata"]["resourceVersion"].str();
    }
    return Call(DeleteRequest(replace.pod, version)).ok() ? Outcome::kDone : Result();
  });
}

PodChanger::Result PodChanger::Try(const action::Fail& fail, int attempt) const {
  return WithPod(fail.pod, Outcome::kDone, [&](Value object, const Pod& pod) -> Result {
    if (!pod.node.empty()) return Outcome::kRefused;
    const bool failed = Call(FailRequest(fail, object["metadata"]["resourceVersion"].text())).ok();
    return failed ? Outcome::kDone : AgainOrGiveUp(attempt);
  });
}

// One from an earlier try may be for another shape. It cannot be changed, and while the pod is
// gated it has not been allocated.
PodChanger::Result PodChanger::WriteClaim(const action::Ungate& ungate, const std::string& name,
                                          int attempt) const {
  const std::string claims = PathOfClaims(ungate.pod.ns);
  const std::string path = claims + "/" + UrlEscape(name);
  HttpResponse read = Call({"GET", path});
  if (read.ok()) {
    const Document claim = Document::ParseJson(std::move(read.body));
    const bool serves = ControllerOf(claim.root())["uid"].text() == ungate.pod.uid &&
                        claim.root()["metadata"]["annotations"][annotation::kDevices].text() ==
                            DigestOf(ungate.devices);
    if (serves && !claim.root()["metadata"]["deletionTimestamp"]) return Outcome::kDone;
    Call({"DELETE", path});
  }
  const HttpResponse created =
      Call({"POST", claims, kJsonType, ClaimObject(ungate.pod, name, ungate.devices).text()});
  if (created.ok()) return Outcome::kDone;
  return MayPass(created) ? AgainOrGiveUp(attempt) : Outcome::kFailed;
}

std::optional<bool> PodChanger::WouldBeMadeAgain(Value object, const Pod& pod) const {
  if (!pod.requirements || !pod.pending->replaceable) return false;
  // The webhook refuses a successor whose profile has gone, or cannot be used.
  if (const Value name = AnnotationsOf(object)[annotation::kProfile]) {
    HttpResponse read = Call({"GET", PathOfOurs("shapeprofiles", "", name.str())});
    if (MayPass(read)) return std::nullopt;
    if (!read.ok()) return false;
    const Document profile = Document::ParseJson(std::move(read.body));
    if (!ReadShapeProfile(profile.root(), pod_options_.gpu_resource).problem.empty()) return false;
  }

  // A controller that is being deleted makes nothing, though its pods name it for a while yet.
  const Value reference = ControllerOf(object);
  const std::string path = PathOfController(RefTo(reference), pod.ref.ns);
  if (path.empty()) return true;
  HttpResponse read = Call({"GET", path});
  if (MayPass(read)) return std::nullopt;
  if (!read.ok()) return read.status != 404;  // An older role may not read it.
  const Document owner = Document::ParseJson(std::move(read.body));
  return IsLive(owner.root(), reference["uid"].text()) &&
         (!IsManagedElsewhere(owner.root()) || AnnotationsOf(object)[annotation::kReplace]);
}

HttpResponse PodChanger::Call(const HttpRequest& request) const {
  return CallAndLog(api_, request, options_);
}

bool IsLive(Value object, std::string_view uid) {
  return object["metadata"]["uid"].text() == uid && !object["metadata"]["deletionTimestamp"];
}

bool MayPass(const HttpResponse& response) {
  return response.status == 0 || response.status == 401 || response.status == 409 ||
         response.status == 429 || response.status >= 500;
}

HttpResponse CallAndLog(KubeApi& api, const HttpRequest& request, const CallOptions& options) {
  HttpResponse response = api.Call(request, options);
  if (!response.ok()) {
    const bool overtaken = response.status == 404 || response.status == 409;
    spdlog::log(overtaken ? spdlog::level::debug : spdlog::level::warn, "{} {}: {}", request.method,
                request.path, DescribeFailure(response));
  }
  return response;
}

}  // namespace orslot

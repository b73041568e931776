#include "extender/server/webhook.h"

#include <fmt/format.h>

#include <algorithm>

#include "codec/adapters/leader_worker_set.h"
#include "codec/advice.h"
#include "codec/allocation_object.h"
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/groups.h"
#include "codec/namespace_reader.h"
#include "codec/operator_checks.h"
#include "codec/owners.h"
#include "codec/pod_patches.h"
#include "extender/http/base64.h"
#include "extender/server/group_look_ups.h"
#include "extender/server/journal.h"
#include "extender/server/thread_reader.h"
#include "extender/writes/bodies.h"
#include "extender/writes/resizer.h"
#include "model/text/error.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr int kThreads = 8;
// Together within the API server's default timeout, which is 10 s.
constexpr Duration kLeaderTimeout = 2s;
constexpr Duration kLoadingTimeout = 3s;
constexpr Duration kLookUpTimeout = 2s;
constexpr std::string_view kForwarded = "?forwarded";

// By who creates it, since anybody can write an owner into a pod.
bool BelongsToItsNode(Value request) {
  const std::string_view user = request["userInfo"]["username"].text();
  // Without an account for each controller, they all share this one.
  if (user == "system:kube-controller-manager") {
    return bool(FindEntry(request["object"]["metadata"]["ownerReferences"], "kind", "DaemonSet"));
  }
  return user == "system:serviceaccount:kube-system:daemon-set-controller" ||
         user.starts_with("system:node:");
}

bool IsFromKubernetesController(Value request) {
  const std::string_view user = request["userInfo"]["username"].text();
  return user == "system:kube-controller-manager" ||
         user.starts_with("system:serviceaccount:kube-system:");
}

bool MayTakeOver(Value spec, const Config& config) {
  const std::string_view named = spec["schedulerName"].text();
  return named.empty() || named == "default-scheduler" || named == config.scheduler_name ||
         std::ranges::count(config.take_over_schedulers, named) > 0;
}

// What a claim is for does not show in its pod, so any counts.
bool IsTaken(Value spec, const Config& config) {
  if (config.take_resources.empty() || !spec["nodeName"].text().empty() ||
      !MayTakeOver(spec, config))
    return false;
  for (const char* list : {"containers", "initContainers"}) {
    for (const Value container : spec[list]) {
      for (const Value limit : container["resources"]["limits"]) {
        if (std::ranges::count(config.take_resources, limit.key()) > 0 ||
            limit.key().starts_with(kClassResourcePrefix))
          return true;
      }
    }
  }
  return spec["resourceClaims"].size() > 0;
}

void CheckComesThroughUs(Value spec, const Config& config) {
  if (!spec["nodeName"].text().empty()) {
    throw InputError("spec.nodeName would bypass the queue: use a nodeSelector");
  }
  if (!config.own_priority_class.empty() &&
      spec["priorityClassName"].text() == config.own_priority_class) {
    throw InputError(fmt::format("the PriorityClass {} is for orslot's own pods: name another",
                                 Quote(config.own_priority_class)));
  }
  if (MayTakeOver(spec, config)) return;
  throw InputError(
      fmt::format("spec.schedulerName is {}, but this pod is for {} to schedule. If the platform "
                  "sets that name, "
                  "list it in takeOverSchedulers",
                  Quote(spec["schedulerName"].text()), config.scheduler_name));
}

std::string NamespaceOf(Value request) {
  return request["namespace"].text().empty() ? ReadNamespace(request["object"])
                                             : request["namespace"].str();
}

bool IsScale(Value request) { return request["subResource"].text() == "scale"; }

// Whether it changes how many pods a Job, a Deployment or a StatefulSet has.
bool IsResize(Value request) {
  const Value before = request["oldObject"]["spec"];
  const char* const field = before["parallelism"] ? "parallelism" : "replicas";
  return before["template"] && before[field].text() != request["object"]["spec"][field].text();
}

// Whether its answer may take a call to the API server.
bool MayLookUp(Value request) {
  const Value controller = ControllerOf(request["object"]);
  if (WhichOfLeaderAndWorker(request["object"]) == LeaderOrWorker::kWorker) return true;
  return IsScale(request) || IsResize(request) ||
         (controller &&
          (KindOfOwner(controller) == Owner::Kind::kOther || !IsFromKubernetesController(request)));
}

// All that a workload's verdict depends on, but for the size of its containers.
std::string RequestOf(Value workload) {
  std::string request;
  const Value annotations = TemplateOf(workload)["metadata"]["annotations"];
  for (const Value entry : annotations) {
    if (entry.key().starts_with(kDomain) || entry.key() == annotation::kBareOrSlot) {
      request += Json(entry.key()).text() + Json(entry).text();
    }
  }
  if (annotations[annotation::kWorkers]) {
    for (const Value spec : {workload["spec"], workload["spec"]["jobTemplate"]["spec"]}) {
      for (const char* size : {"parallelism", "completions", "replicas"})
        request += Json(spec[size]).text();
    }
  }
  if (IsAnnotated(TemplateOf(workload))) return request;
  for (const Value container : TemplateOf(workload)["spec"]["containers"]) {
    request += Json(container["resources"]).text();
  }
  return request;
}

// For a patch against a pod whose annotations the API server does not have yet.
std::string AfterSettingAnnotations(Value pod, const JsonPatch& patch) {
  JsonArray operations;
  operations.Add(
      JsonObject{{"op", "add"}, {"path", "/metadata/annotations"}, {"value", AnnotationsOf(pod)}});
  const Document rest = Document::ParseJson(patch.text());
  for (const Value operation : rest.root()) operations.Add(operation);
  return operations.text();
}

}  // namespace

struct Webhook::Verdict : Judgement {
  std::string patch;
};

Webhook::Webhook(KubeApi* api, Engine& engine, const Leadership& leadership, const Config& config,
                 const std::string& certificate_file)
    : api_(api),
      engine_(engine),
      leadership_(leadership),
      config_(config),
      profiles_(api, config),
      peer_(certificate_file),
      pool_(kThreads) {}

void Webhook::Mutate(HttpRequest request, const Reply& reply) {
  Serve(std::move(request), reply, &Webhook::Admit);
}

void Webhook::Validate(HttpRequest request, const Reply& reply) {
  Serve(std::move(request), reply, &Webhook::Judge);
}

void Webhook::Serve(HttpRequest http, const Reply& reply, Decider decide) {
  const auto review = std::make_shared<Document>(Document::ParseJson(std::move(http.body)));
  const Value request = review->root()["request"];
  if (request["uid"].text().empty())
    throw InputError("expected an AdmissionReview with request.uid");
  const std::string_view operation = request["operation"].text();
  if (!request["object"].is_map() && operation != "DELETE" && operation != "CONNECT") {
    throw InputError("request.object must be an object");
  }

  const std::string ns = NamespaceOf(request);
  const Value pod = TemplateOf(request["object"]);
  const bool annotated =
      AsksForUs(pod, PodOptionsOf(config_)) || IsTaken(pod["spec"], config_) || IsScale(request);
  if (leadership_.leading() && engine_.WaitUntilStarted({}) && !MayLookUp(request) &&
      !profiles_.MayApply(request["object"]) &&
      (annotated || engine_.Ask([&](Scheduler& scheduler) { return scheduler.IsManaged(ns); }))) {
    reply({.body = Answer(review->root(), decide, true)});
    return;
  }

  const bool forwarded = http.path.ends_with(kForwarded);
  const std::string path = http.path.substr(0, http.path.find('?')) + std::string(kForwarded);
  pool_.Submit("", [=, this](int /*attempt*/) {
    const std::string leader = forwarded ? "" : leadership_.leader_address();
    if (!leader.empty()) {
      HttpResponse answer =
          peer_.Post(Address::Parse(leader), path, Json(review->root()).text(), kLeaderTimeout);
      if (answer.ok()) {
        reply(std::move(answer));
        return WorkPool::Then::kDone;
      }
    }
    // Gating a pod blindly can cost it its best shape, so it is worth a short wait.
    if (!forwarded) engine_.WaitUntilStarted(kLoadingTimeout);
    reply({.body = Answer(review->root(), decide, annotated || LookUpManaged(ns))});
    return WorkPool::Then::kDone;
  });
}

std::string Webhook::Answer(Value review, Decider decide, bool managed) {
  const Value request = review["request"];
  Verdict verdict;
  try {
    verdict = (this->*decide)(request, managed);
  } catch (const InputError& error) {
    verdict.refusal = error.what();
  }

  JsonObject response{{"uid", request["uid"].text()}, {"allowed", verdict.refusal.empty()}};
  if (!verdict.refusal.empty()) {
    const Value metadata = request["object"]["metadata"];
    LogDecision({NamespaceOf(request), metadata["name"].str() + metadata["generateName"].str()},
                "refused: " + verdict.refusal);
    response.Add("status", JsonObject{{"code", 400}, {"message", verdict.refusal}});
  } else if (!verdict.patch.empty()) {
    response.Add("patchType", "JSONPatch").Add("patch", ToBase64(verdict.patch));
  }
  if (!verdict.warnings.empty()) response.Add("warnings", JsonArray::Of(verdict.warnings));
  return JsonObject{
      {"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", response}}
      .text();
}

// The API server may know of a namespace's label before our watch does. If we cannot tell, it is
// managed: a pod that is held in error can still run, and one let through is never queued.
bool Webhook::LookUpManaged(const std::string& ns) {
  if (engine_.Ask([&](Scheduler& scheduler) { return scheduler.IsManaged(ns); })) return true;
  if (api_ == nullptr) return false;
  HttpResponse read = api_->Call({"GET", "/api/v1/namespaces/" + UrlEscape(ns)}, {kLookUpTimeout});
  if (!read.ok()) return read.status != 404;
  return IsManaged(Document::ParseJson(std::move(read.body)).root());
}

Webhook::Verdict Webhook::Admit(Value request, bool managed) {
  Value object = request["object"];
  const bool creates = !request["operation"] || request["operation"].text() == "CREATE";
  const bool is_pod = !request["kind"] || request["kind"]["kind"].text() == "Pod";
  // The API server sends only the Holds of those who may bump.
  if (request["kind"]["kind"].text() == "Hold") {
    JsonPatch patch(object);
    patch.Set(patch.root()["metadata"]["annotations"], annotation::kAdministrators, "true");
    return {{}, patch.text()};
  }
  if (IsResize(request)) return KeepChosenSize(request);
  if (!creates || !is_pod || !request["subResource"].text().empty()) return {};
  if (!managed || BelongsToItsNode(request)) {
    const JsonPatch patch = StripPatch(object);
    return {{}, patch.empty() ? "" : patch.text()};
  }

  const std::optional<Document> profiled =
      profiles_.Apply(object, NamespaceOf(request), kLookUpTimeout);
  if (profiled) object = profiled->root();
  Pod pod = ThreadPodReader(PodOptionsOf(config_)).ReadNew(object, NamespaceOf(request));
  CheckComesThroughUs(object["spec"], config_);
  if (api_ != nullptr && pod.requirements->request->chooses_size) CheckMayResize(request, pod);
  if (api_ != nullptr) SetIncarnation(object, pod);
  const bool named = !pod.ref.name.empty();
  if (!named) pod.ref.name = object["metadata"]["generateName"].str();
  const bool dry_run = request["dryRun"].text() == "true";
  AdmissionResponse admission = engine_.Ask([&](Scheduler& scheduler) {
    AdmissionResponse decided = scheduler.Admit(pod, {request["uid"].str(), dry_run, named});
    decided.gated |= !leadership_.leading();
    if (decided.gated) decided.record.pinned.clear();
    return decided;
  });
  if (!admission.refusal.empty()) return {admission};

  std::ranges::move(AdviseOn(object, pod), std::back_inserter(admission.warnings));
  const bool ticket = !admission.gated && !dry_run;
  if (!dry_run) {
    LogDecision(
        pod.ref,
        fmt::format("admitted {} in shape {}", ticket ? "with a ticket" : "to wait",
                    MakeMix(*pod.requirements->request, admission.record.applied.counts).label));
  }
  const JsonPatch patch = AdmissionPatch(object, pod, admission.record, config_.scheduler_name,
                                         admission.gated, ticket);
  return {admission, profiled ? AfterSettingAnnotations(object, patch) : patch.text()};
}

// A manifest that is applied again has the template's count, and not the one that we have chosen.
Webhook::Verdict Webhook::KeepChosenSize(Value request) {
  const Value before = request["oldObject"];
  const Value object = request["object"];
  const bool is_job = object["kind"].text() == "Job";
  const char* const field = is_job ? "parallelism" : "replicas";
  if (api_ == nullptr || object["spec"][field].text() == "0") return {};
  const std::string ns = NamespaceOf(request);
  try {
    if (!ReadWorkload(before, ns).requirements->request->chooses_size) return {};
  } catch (const InputError&) {
    return {};  // The update may be what mends it.
  }
  const int size = RunningSizeOf(*api_, {kLookUpTimeout}, before, ns);
  if (size == 0 || before["spec"][field].text() != std::to_string(size)) return {};
  JsonPatch patch(object);
  patch.Put(patch.root()["spec"][field], size);
  if (is_job) patch.Put(patch.root()["spec"]["completions"], size);
  const std::string warning = fmt::format(
      "{} stays {}: the group runs with the number of workers that was chosen with its shape",
      field, size);
  return {{"", {warning}}, patch.text()};
}

void Webhook::SetIncarnation(Value object, Pod& pod) {
  const LeaderOrWorker which = WhichOfLeaderAndWorker(object);
  if (which == LeaderOrWorker::kNeither) return;
  auto pending = std::make_shared<Pending>(*pod.pending);
  pending->group.incarnation =
      which == LeaderOrWorker::kLeader
          ? GroupSpec::kNextIncarnation
          : IncarnationOfLeader(*api_, {kLookUpTimeout}, object, pod.ref.ns);
  pod.pending = std::move(pending);
}

Pod Webhook::ReadWorkload(Value object, const std::string& ns, std::optional<int> replicas) {
  const std::optional<Document> profiled = profiles_.Apply(object, ns, kLookUpTimeout);
  return ThreadPodReader(PodOptionsOf(config_))
      .ReadWorkload(profiled ? profiled->root() : object, ns, replicas);
}

// Anybody can write an owner into a pod, so its creator must be one who may write that owner.
void Webhook::CheckMayResize(Value request, const Pod& pod) {
  const ObjectRef& owner = pod.pending->source->object;
  if (pod.pending->owner.kind != Owner::Kind::kOther && IsFromKubernetesController(request)) return;
  const CallOptions options{kLookUpTimeout};
  const std::optional<std::string> resource = FindScalable(*api_, options, owner);
  if (resource == "") RefuseToResize(fmt::format("{} has no scale subresource", Quote(owner.kind)));
  const std::optional<bool> may =
      resource ? MayWriteOwner(*api_, options, request["userInfo"], owner, pod.ref.ns, *resource)
               : std::nullopt;
  if (!may) throw InputError("orslot could not look up its owner: try again");
  if (!*may)
    RefuseToResize(fmt::format("whoever creates this pod may not change {} {}", owner.kind,
                               Quote(owner.name)));
}

// `kubectl scale` sends only the number.
Webhook::Verdict Webhook::JudgeScale(Value request) {
  const Value replicas = request["object"]["spec"]["replicas"];
  if (api_ == nullptr || !replicas ||
      replicas.text() == request["oldObject"]["spec"]["replicas"].text())
    return {};
  const std::string ns = NamespaceOf(request);
  const std::string path = PathOf({.api_version = "apps/v1", .name = request["name"].str()}, ns,
                                  request["resource"]["resource"].text());
  HttpResponse read = api_->Call({"GET", path}, {kLookUpTimeout});
  if (!read.ok()) return {};
  const Document workload = Document::ParseJson(std::move(read.body));
  if (!AnnotationsOf(TemplateOf(workload.root()))[annotation::kWorkers]) return {};
  const Pod pod =
      ReadWorkload(workload.root(), ns, static_cast<int>(replicas.AsInteger(0, INT32_MAX)));
  return {engine_.Ask([&](Scheduler& scheduler) { return scheduler.Judge(pod); })};
}

Webhook::Verdict Webhook::Judge(Value request, bool managed) {
  if (IsScale(request)) return JudgeScale(request);
  const Value object = request["object"];
  const Value before = request["oldObject"];
  if (object["kind"].text() == "Allocation") {
    if (Json(object["spec"]).text() != Json(before["spec"]).text()) ReadFlawlessAllocation(object);
    return {};
  }
  if (const auto judged = JudgeOperatorsObject(object, before, config_.scheduler_name, managed))
    return {*judged};
  const Value pod_spec = TemplateOf(object)["spec"];
  if (!pod_spec || BelongsToItsNode(request) || object["kind"].text() == "DaemonSet") return {};
  if (IsManagedElsewhere(object) || IsManagedElsewhere(object["spec"]["jobTemplate"])) return {};

  Verdict verdict;
  const bool unchanged = before && RequestOf(before) == RequestOf(object);
  // /mutate has judged such a pod, and may have given it the room that it would now seem to lack.
  const bool shaped = bool(AnnotationsOf(object)[annotation::kState]);
  if (managed && !unchanged && !shaped) {
    const Pod pod = ReadWorkload(object, NamespaceOf(request));
    CheckComesThroughUs(pod_spec, config_);
    verdict = {engine_.Ask([&](Scheduler& scheduler) { return scheduler.Judge(pod); })};
    std::ranges::move(AdviseOn(object, pod), std::back_inserter(verdict.warnings));
  }
  const std::optional<std::string> misplaced = WarnOfMisplacedAnnotations(object);
  if (misplaced && misplaced != WarnOfMisplacedAnnotations(before)) {
    verdict.warnings.push_back(*misplaced);
  }
  return verdict;
}

}  // namespace orslot

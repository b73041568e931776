#include "tests/unit/support/fake_api_server.h"

#include <rapidjson/document.h>
#include <rapidjson/pointer.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <utility>

#include "codec/pod_spec.h"
#include "extender/writes/bodies.h"
#include "model/text/json.h"
#include "model/text/text.h"

namespace orslot {
namespace {

using Allocator = rapidjson::Document::AllocatorType;

rapidjson::Document Tree(const std::string& text) {
  rapidjson::Document tree;
  tree.Parse(text.c_str());
  return tree;
}

std::string Text(const rapidjson::Value& value) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer writer(buffer);
  value.Accept(writer);
  return buffer.GetString();
}

bool ApplyOperation(rapidjson::Document& tree, rapidjson::Value& operation) {
  const std::string kind = operation["op"].GetString();
  const std::string path = operation["path"].GetString();
  const rapidjson::Pointer place(path.c_str());
  if (kind == "remove") return place.Erase(tree);
  rapidjson::Value value(operation["value"], tree.GetAllocator());
  if (kind == "test") return place.Get(tree) != nullptr && *place.Get(tree) == value;

  const size_t slash = path.rfind('/');
  rapidjson::Value* parent = rapidjson::Pointer(path.substr(0, slash).c_str()).Get(tree);
  if (parent == nullptr) return false;
  if (!parent->IsArray()) {
    place.Set(tree, value);
    return true;
  }
  const size_t index = path.ends_with('-') ? parent->Size() : std::stoul(path.substr(slash + 1));
  if (index > parent->Size()) return false;
  parent->PushBack(value, tree.GetAllocator());
  for (auto i = parent->Size() - 1; i > index; --i) (*parent)[i].Swap((*parent)[i - 1]);
  return true;
}

void MergeInto(rapidjson::Value& target, const rapidjson::Value& patch, Allocator& allocator);

// As a strategic patch does.
void MergeConditions(rapidjson::Value& target, const rapidjson::Value& patch,
                     Allocator& allocator) {
  for (const rapidjson::Value& condition : patch.GetArray()) {
    auto* same = target.Begin();
    while (same != target.End() && (*same)["type"] != condition["type"]) ++same;
    if (same == target.End()) {
      target.PushBack(rapidjson::Value(condition, allocator), allocator);
    } else {
      MergeInto(*same, condition, allocator);
    }
  }
}

void MergeInto(rapidjson::Value& target, const rapidjson::Value& patch, Allocator& allocator) {
  if (!patch.IsObject()) {
    target.CopyFrom(patch, allocator);
    return;
  }
  if (!target.IsObject()) target.SetObject();
  for (const auto& member : patch.GetObject()) {
    if (member.value.IsNull()) {
      target.EraseMember(member.name);
      continue;
    }
    if (!target.HasMember(member.name)) {
      target.AddMember(rapidjson::Value(member.name, allocator), rapidjson::Value(), allocator);
    }
    rapidjson::Value& old = target[member.name];
    (member.name == "conditions" && old.IsArray() ? MergeConditions : MergeInto)(old, member.value,
                                                                                 allocator);
  }
}

bool MeetsPreconditions(Value wanted, Value pod) {
  for (const char* field : {"uid", "resourceVersion"}) {
    if (wanted[field] && wanted[field].text() != pod["metadata"][field].text()) return false;
  }
  return true;
}

// What the API server's validation lets a patch change.
bool IsAllowed(Value before, Value after, bool resize) {
  const auto fixed = [resize](Value pod) {
    ContainerResources resources = ReadSizing(pod["spec"], {}, 0).container;
    for (const std::string_view name : {kCpu, kMemory}) {
      if (!resize) break;
      resources.requests.Erase(name);
      resources.limits.Erase(name);
    }
    return std::pair(resources, Json(pod["spec"]["containers"].at(0)["env"]).text());
  };
  return fixed(before) == fixed(after) &&
         after["spec"]["schedulingGates"].size() <= before["spec"]["schedulingGates"].size();
}

HttpResponse Status(int code) { return {code, kJsonType, "{}"}; }

}  // namespace

std::optional<std::string> ApplyJsonPatch(const std::string& document, const std::string& patch) {
  rapidjson::Document tree = Tree(document);
  rapidjson::Document operations = Tree(patch);
  for (rapidjson::Value& operation : operations.GetArray()) {
    if (!ApplyOperation(tree, operation)) return std::nullopt;
  }
  return Text(tree);
}

std::string ApplyMergePatch(const std::string& document, const std::string& patch) {
  rapidjson::Document tree = Tree(document);
  MergeInto(tree, Tree(patch), tree.GetAllocator());
  return Text(tree);
}

HttpResponse FakeApiServer::Call(const HttpRequest& request, const CallOptions& /*options*/) {
  const std::optional<Fault> fault = intercept ? intercept(request) : std::nullopt;
  const std::lock_guard lock(mutex_);
  requests_.push_back(request.method + " " + request.path);
  if (!fault) return Serve(request);
  if (fault->takes_effect) Serve(request);
  return Status(fault->status);
}

HttpResponse FakeApiServer::Watch(const std::string& /*path*/, const CallOptions& /*options*/,
                                  const EventSink& /*sink*/) {
  return Status(405);
}

std::optional<PodRef> FakeApiServer::Create(const std::string& pod) {
  const std::lock_guard lock(mutex_);
  const Document object = Document::ParseJson(pod);
  const Value metadata = object.root()["metadata"];
  const std::string serial = std::to_string(version_);
  const PodRef ref{
      metadata["namespace"].str(),
      metadata["name"] ? metadata["name"].str() : metadata["generateName"].str() + serial,
      "uid-" + serial};
  if (objects_.contains(PathOf(ref))) return std::nullopt;
  const JsonObject names{{"name", ref.name}, {"uid", ref.uid}};
  Store(PathOf(ref), ApplyMergePatch(pod, JsonObject{{"metadata", names}}.text()));
  return ref;
}

void FakeApiServer::Merge(const PodRef& pod, const std::string& patch) {
  const std::lock_guard lock(mutex_);
  Store(PathOf(pod), ApplyMergePatch(objects_.at(PathOf(pod)), patch));
}

void FakeApiServer::Delete(const PodRef& pod) {
  const std::lock_guard lock(mutex_);
  // Even with no grace period, the real one first stores that a pod is being deleted.
  const auto stored = objects_.find(PathOf(pod));
  if (stored != objects_.end() &&
      !Document::ParseJson(stored->second).root()["metadata"]["deletionTimestamp"]) {
    const JsonObject metadata{
        {"deletionTimestamp", FormatTime(grace_ends - std::chrono::seconds(grace_seconds))},
        {"deletionGracePeriodSeconds", 0}};
    deleting_ = true;
    Store(PathOf(pod), ApplyMergePatch(stored->second, JsonObject{{"metadata", metadata}}.text()));
    deleting_ = false;
  }
  Store(PathOf(pod), "");
}

void FakeApiServer::ChangeClaim(const std::string& ns, const std::string& name,
                                const std::string& patch) {
  const std::lock_guard lock(mutex_);
  const std::string path = PathOfClaims(ns) + "/" + name;
  Store(path, patch.empty() ? "" : ApplyMergePatch(objects_.at(path), patch));
}

void FakeApiServer::Put(const std::string& path, std::string object) {
  const std::lock_guard lock(mutex_);
  objects_.erase(path);
  if (!object.empty()) objects_[path] = std::move(object);
}

std::string FakeApiServer::Get(const PodRef& pod) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find(PathOf(pod));
  return found != objects_.end() ? found->second : "";
}

std::vector<std::string> FakeApiServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

HttpResponse FakeApiServer::Serve(const HttpRequest& request) {
  if (request.path.ends_with("/events")) return Status(201);
  if (request.path.ends_with("/poddisruptionbudgets") && !objects_.contains(request.path)) {
    return {200, kJsonType, R"({"items": []})"};
  }
  if (request.path.ends_with("/resourceclaims")) return CreateClaim(request);
  std::string path = request.path;
  std::string subresource;
  if (!objects_.contains(path)) {
    subresource = path.substr(path.rfind('/') + 1);
    path.resize(path.rfind('/'));
  }
  if (!objects_.contains(path)) return Status(404);
  if (request.method == "GET") return {200, kJsonType, objects_.at(path)};
  return Write(path, subresource, request);
}

HttpResponse FakeApiServer::CreateClaim(const HttpRequest& request) {
  const std::string path =
      request.path + "/" + Document::ParseJson(request.body).root()["metadata"]["name"].str();
  if (objects_.contains(path)) return Status(409);
  const JsonObject names{{"namespace", Split(request.path, '/').end()[-2]},
                         {"uid", "claim-" + std::to_string(version_)}};
  Store(path, ApplyMergePatch(request.body, JsonObject{{"metadata", names}}.text()));
  return Status(201);
}

HttpResponse FakeApiServer::Write(const std::string& path, std::string_view subresource,
                                  const HttpRequest& request) {
  const std::string before = objects_.at(path);
  const Document stored = Document::ParseJson(before);
  const Document body = Document::ParseJson(request.body.empty() ? "{}" : request.body);
  const Value pod = stored.root();
  if (!MeetsPreconditions(body.root()[request.method == "DELETE" ? "preconditions" : "metadata"],
                          pod)) {
    return Status(409);
  }

  std::optional<std::string> after = "";
  if (subresource == "eviction") {
    if (!MeetsPreconditions(body.root()["deleteOptions"]["preconditions"], pod)) return Status(409);
    if (body.root()["deleteOptions"]["dryRun"]) return Status(201);
    const JsonObject metadata{{"deletionTimestamp", FormatTime(grace_ends)},
                              {"deletionGracePeriodSeconds", grace_seconds}};
    after = ApplyMergePatch(before, JsonObject{{"metadata", metadata}}.text());
  } else if (subresource == "binding") {
    if (pod["spec"]["nodeName"] || pod["spec"]["schedulingGates"].size() > 0) return Status(409);
    const JsonObject spec{{"nodeName", body.root()["target"]["name"]}};
    after = ApplyMergePatch(
        before, JsonObject{{"metadata", body.root()["metadata"]}, {"spec", spec}}.text());
  } else if (request.method == "PATCH") {
    after = request.content_type == kJsonPatchType ? ApplyJsonPatch(before, request.body)
                                                   : ApplyMergePatch(before, request.body);
    if (!after || !IsAllowed(pod, Document::ParseJson(*after).root(), subresource == "resize")) {
      return Status(422);
    }
  }
  Store(path, std::move(*after));
  return objects_.contains(path) ? HttpResponse{200, kJsonType, objects_.at(path)} : Status(200);
}

void FakeApiServer::Store(const std::string& path, std::string object) {
  const std::string before = objects_[path];
  if (object.empty()) {
    objects_.erase(path);
  } else if (object != before) {
    const JsonObject version{{"resourceVersion", std::to_string(++version_)}};
    objects_[path] = object = ApplyMergePatch(object, JsonObject{{"metadata", version}}.text());
  }
  const auto& tell =
      path.find("/resourceclaims/") != std::string::npos ? on_claim_change : on_change;
  if (tell && object != before) tell(before, object);
}

}  // namespace orslot

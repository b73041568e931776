#include "codec/mark_patches.h"

#include "codec/fields.h"
#include "codec/owners.h"
#include "codec/stored.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr std::string_view kJobFinalizer = "batch.kubernetes.io/job-tracking";

// A Job applies its podFailurePolicy to all the pods that it controls, with or without its
// finalizer. And it adopts any that its selector matches, so one of those labels must go too.
Labels LabelThatTiesTo(Value job, Value labels) {
  if (!FindEntry(job["spec"]["podFailurePolicy"]["rules"], "action", "FailJob")) return {};
  const Value selector = job["spec"]["selector"];
  std::string_view key =
      selector["matchLabels"].size() > 0 ? (*selector["matchLabels"].begin()).key() : "";
  for (const char* op : {"In", "Exists"}) {
    if (key.empty()) key = FindEntry(selector["matchExpressions"], "operator", op)["key"].text();
  }
  return labels[key] ? Labels{{std::string(key), labels[key].str()}} : Labels();
}

void SetControlled(JsonPatch& patch, bool controlled) {
  const std::string_view uid = ControllerOf(patch.root().value)["uid"].text();
  for (const JsonPatch::Place& owner :
       patch.root()["metadata"]["ownerReferences"].ItemsBackwards()) {
    if (owner.value["uid"].text() == uid) patch.Put(owner["controller"], controlled);
  }
}

}  // namespace

Mark ReadMark(Value stored) {
  try {
    return DecodeMark(stored.text());
  } catch (const InputError&) {
    return {};
  }
}

JsonPatch MarkPatch(Value pod, const Lineage& lineage, std::string_view mark, Value job,
                    RunEnding cause) {
  JsonPatch patch(pod);
  const JsonPatch::Place metadata = patch.root()["metadata"];
  patch.Require(metadata["uid"]);
  patch.Require(metadata["resourceVersion"]);
  Mark done{lineage, /*untracked=*/false, {}, std::move(cause)};
  for (const JsonPatch::Place& finalizer : metadata["finalizers"].ItemsBackwards()) {
    if (finalizer.value.text() != kJobFinalizer) continue;
    patch.Remove(finalizer);
    done.untracked = true;
  }
  if (metadata.value["annotations"][mark]) return patch;
  done.unlabelled = LabelThatTiesTo(job, metadata.value["labels"]);
  for (const auto& [key, value] : done.unlabelled) patch.Remove(metadata["labels"][key]);
  if (!done.unlabelled.empty()) SetControlled(patch, false);
  patch.Set(metadata["annotations"], mark, EncodeMark(done));
  return patch;
}

JsonPatch ReprievePatch(Value pod, std::string_view mark) {
  JsonPatch patch(pod);
  const JsonPatch::Place metadata = patch.root()["metadata"];
  if (!metadata.value["annotations"][mark]) return patch;
  const Mark done = ReadMark(metadata.value["annotations"][mark]);
  patch.Require(metadata["resourceVersion"]);
  patch.Remove(metadata["annotations"][mark]);
  for (const auto& [key, value] : done.unlabelled) patch.Set(metadata["labels"], key, value);
  if (!done.unlabelled.empty()) SetControlled(patch, true);
  // With no Job, nothing would ever remove it.
  const bool of_job = KindOfOwner(ControllerOf(pod)) == Owner::Kind::kJob;
  if (of_job && done.untracked.value_or(true) &&
      !ReadStringSet(metadata.value["finalizers"]).contains(std::string(kJobFinalizer))) {
    patch.Append(metadata["finalizers"], kJobFinalizer);
  }
  return patch;
}

}  // namespace orslot

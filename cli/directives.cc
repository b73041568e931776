// `orslot hold`, `release` and `bump`. Each makes or deletes a Hold or a Bump, so the API server
// says who may.

#include <fmt/format.h>
#include <map>
#include <memory>
#include <set>
#include "cli/files.h"
#include "cli/queue/published.h"
#include "cli/queue/selector.h"
#include "cli/queue/target.h"
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/workload_kinds.h"
#include "extender/writes/bodies.h"
#include "model/api/names.h"
#include "model/text/error.h"
#include "model/text/letter_case.h"
#include "model/text/text.h"

namespace orslot {
namespace {

struct DirectiveOptions {
  ClusterFlags cluster;
  std::string target;
  std::string selector;
  bool undo = false;
};

// The Holds or the Bumps of one workload.
class Order {
 public:
  Order(LiveCluster& cluster, std::string argument, std::string kind)
      : cluster_(cluster), argument_(std::move(argument)), kind_(std::move(kind)) {}

  // It belongs to the workload's object, and so goes with that.
  void Give(std::string_view verb) {
    target_ = FindTarget(cluster_, argument_);
    if (target_.top_owner.kind == "Pod" && !target_.node.empty()) {
      throw InputError(fmt::format("{} does not wait: it is bound to {}", label(), target_.node));
    }
    JsonObject metadata{{"name", name()}};
    if (const auto& [api_version, kind, name, uid] = target_.object; !uid.empty()) {
      metadata.Add("ownerReferences",
                   JsonArray{JsonObject{
                       {"apiVersion", api_version}, {"kind", kind}, {"name", name}, {"uid", uid}}});
    }
    // The webhook would do the same, but orslot may be down.
    if (kind_ == "Hold" && MayBump())
      metadata.Add("annotations", JsonObject{{annotation::kAdministrators, "true"}});
    const JsonObject spec{{"kind", target_.top_owner.kind}, {"name", target_.top_owner.name}};
    cluster_.Call(ApplyRequest(path(), kind_, metadata, {{"spec", spec}}), Deed(verb));
  }

  // Returns whether there was one. It may have outlasted its workload, or have any name.
  bool Withdraw(std::string_view verb) {
    const TopOwner typed = ParseTarget(argument_);
    std::multimap<std::string, std::string> given;  // Their names, by their subjects.
    cluster_.List(PathOfOurs(ToLower(kind_) + 's', cluster_.ns()), Deed(verb), [&](Value each) {
      given.emplace(ToString({SpellKind(each["spec"]["kind"].text()), each["spec"]["name"].str()}),
                    ReadName(each));
    });
    target_ =
        given.contains(ToString(typed)) ? Target{typed, typed} : FindTarget(cluster_, argument_);
    bool any = false;
    for (const auto& [top_owner, name] : given) {
      if (top_owner != ToString(target_.top_owner)) {
        others_.insert(top_owner);
        continue;
      }
      cluster_.Call({"DELETE", PathOfOurs(ToLower(kind_) + 's', cluster_.ns(), name)}, Deed(verb));
      any = true;
    }
    // So that one who may not is told that, and not that there was nothing to do.
    return any || cluster_.Call({"DELETE", path()}, Deed(verb)).has_value();
  }

  // After Withdraw. A group and each of its members can have their own.
  void WarnOfOthers() {
    if (others_.empty()) return;
    std::set<std::string> related = {ToString(target_.group_name)};
    if (target_.top_owner.kind == "Group" || target_.top_owner.kind == "PodGroup") {
      for (const QueueEntry& entry : ReadQueue(cluster_)) {
        if (entry.workload.group_name != target_.top_owner) continue;
        related.insert(ToString(entry.workload.top_owner));
        for (const auto& pod : entry.workload.pods) related.insert("pod/" + pod.name);
      }
    }
    for (const std::string& other : related) {
      if (others_.contains(other)) Warn(fmt::format("{} has a {} of its own", Quote(other), kind_));
    }
  }

  void Say(std::string_view outcome) const { Print(fmt::format("{} {}\n", label(), outcome)); }

 private:
  bool MayBump() {
    const JsonObject attributes{{"namespace", cluster_.ns()},
                                {"verb", "create"},
                                {"group", "orslot.io"},
                                {"resource", "bumps"}};
    const JsonObject review{{"spec", JsonObject{{"resourceAttributes", attributes}}}};
    HttpResponse answer =
        cluster_.api().Call({"POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                             kJsonType, review.text()});
    return answer.ok() &&
           Document::ParseJson(std::move(answer.body)).root()["status"]["allowed"].text() == "true";
  }

  std::string label() const { return Printable(ToString(target_.top_owner)); }
  std::string Deed(std::string_view verb) const {
    return fmt::format("{} workloads{}", verb, cluster_.Where());
  }
  std::string path() const { return PathOfOurs(ToLower(kind_) + 's', cluster_.ns(), name()); }

  // A group's name can be any text, and another's can be as long as ours may be.
  std::string name() const {
    const std::string kind = ToLower(target_.top_owner.kind);
    const std::string& own = target_.top_owner.name;
    return IsNamespaceName(kind) && IsNamespaceName(own) ? kind + '.' + own
                                                         : "x" + StableDigest(kind + '/' + own);
  }

  LiveCluster& cluster_;
  const std::string argument_;
  const std::string kind_;
  Target target_;
  std::set<std::string> others_;
};

void PutOnHold(LiveCluster& cluster, const std::string& target, bool /*undo*/) {
  Order hold(cluster, target, "Hold");
  hold.Give("hold");
  hold.Say("held");
}

void Release(LiveCluster& cluster, const std::string& target, bool /*undo*/) {
  Order hold(cluster, target, "Hold");
  hold.Say(hold.Withdraw("release") ? "released" : "was not held");
  hold.WarnOfOthers();
}

// The latest goes first, so an earlier one must make way.
void Bump(LiveCluster& cluster, const std::string& target, bool undo) {
  Order bump(cluster, target, "Bump");
  const bool was_bumped = bump.Withdraw("bump");
  if (!undo) bump.Give("bump");
  bump.Say(!undo ? "bumped" : (was_bumped ? "is back in its place" : "was not bumped"));
}

using Direct = void (*)(LiveCluster&, const std::string&, bool);

int DirectEach(const DirectiveOptions& options, Direct direct) {
  if (options.target.empty() == options.selector.empty())
    throw InputError(
        "give either a workload, such as job/train, or a selector, such as -l sweep=lr");
  LiveCluster cluster(options.cluster);
  int status = kExitOk;
  if (options.selector.empty()) direct(cluster, options.target, options.undo);
  const Selected selected(cluster, options.selector);
  if (!options.selector.empty() && selected.subjects().empty())
    throw InputError(
        fmt::format("no workload has the labels {}{}", Quote(options.selector), cluster.Where()));
  for (const TopOwner& subject : selected.subjects()) {
    try {
      direct(cluster, ToString(subject), options.undo);
    } catch (const InputError& error) {  // One may have started or gone meanwhile.
      if (std::string_view(error.what()).starts_with("no permission")) throw;
      Warn(error.what());
      status = kExitNo;
    }
  }
  const bool gives = direct != Release && !options.undo;
  if (const std::string down = gives ? cluster.WhyOrslotSeemsDown() : ""; !down.empty()) Warn(down);
  return status;
}

Command CommandFor(const std::string& name, std::string summary, Direct direct) {
  const auto options = std::make_shared<DirectiveOptions>();
  std::vector<Flag> flags = {TargetFlag(options->target, /*required=*/false),
                             SelectorFlag(options->selector)};
  if (direct == Bump) flags.push_back({"--undo", &options->undo, "", "Put it back in its place"});
  return {name, std::move(summary), fmt::format("orslot {} job/train -n vision", name),
          options->cluster.With(ClusterFlags::Scope::kNamespace, std::move(flags)),
          [options, direct] { return DirectEach(*options, direct); }};
}

}  // namespace

Command HoldCommand() {
  return CommandFor("hold", "Keep a workload's waiting pods from starting", PutOnHold);
}
Command ReleaseCommand() { return CommandFor("release", "Let a held workload go on", Release); }
Command BumpCommand() {
  return CommandFor("bump", "Put a workload first among its priority (for administrators)", Bump);
}

}  // namespace orslot

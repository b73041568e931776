// `orslot hold`, `release` and `bump`. Each makes or deletes a Hold or a Bump, so the API server
// says who may.

#include <fmt/format.h>
#include <memory>
#include "cli/files.h"
#include "cli/queue/published.h"
#include "cli/queue/target.h"
#include "extender/writes/bodies.h"
#include "model/api/names.h"
#include "model/text/error.h"
#include "model/text/letter_case.h"
#include "model/text/text.h"

namespace orslot {
namespace {

struct Options {
  ClusterFlags cluster;
  std::string target;
  bool undo = false;
};

// One Hold or Bump of one workload.
class Order {
 public:
  Order(const Options& options, std::string kind)
      : cluster_(options.cluster),
        target_(FindTarget(cluster_, options.target)),
        kind_(std::move(kind)) {}

  // It belongs to the workload's object, and so goes with that.
  void Give(std::string_view verb) {
    if (target_.subject.kind == "Pod" && !target_.node.empty()) {
      throw InputError(fmt::format("{} does not wait: it is bound to {}", label(), target_.node));
    }
    JsonObject metadata{{"name", name()}};
    if (const auto& [api_version, kind, name, uid] = target_.object; !uid.empty()) {
      metadata.Add("ownerReferences",
                   JsonArray{JsonObject{
                       {"apiVersion", api_version}, {"kind", kind}, {"name", name}, {"uid", uid}}});
    }
    const JsonObject spec{{"kind", target_.subject.kind}, {"name", target_.subject.name}};
    cluster_.Call(ApplyRequest(path(), kind_, metadata, {{"spec", spec}}), Deed(verb));
    if (const std::string down = cluster_.WhyOrslotSeemsDown(); !down.empty()) Warn(down);
  }

  // Returns whether there was one.
  bool Withdraw(std::string_view verb) {
    return cluster_.Call({"DELETE", path()}, Deed(verb)).has_value();
  }

  void Say(std::string_view outcome) const { Print(fmt::format("{} {}\n", label(), outcome)); }

 private:
  std::string label() const { return Printable(ToString(target_.subject)); }
  std::string Deed(std::string_view verb) const {
    return fmt::format("{} workloads{}", verb, cluster_.Where());
  }
  std::string path() const { return PathOfOurs(ToLower(kind_) + 's', cluster_.ns(), name()); }

  // A group's name can be any text, and another's can be as long as ours may be.
  std::string name() const {
    const std::string kind = ToLower(target_.subject.kind);
    const std::string& own = target_.subject.name;
    return IsNamespaceName(kind) && IsNamespaceName(own) ? kind + '.' + own
                                                         : "x" + StableDigest(kind + '/' + own);
  }

  LiveCluster cluster_;
  const Target target_;
  const std::string kind_;
};

int Hold(const Options& options) {
  Order hold(options, "Hold");
  hold.Give("hold");
  hold.Say("held");
  return kExitOk;
}

int Release(const Options& options) {
  Order hold(options, "Hold");
  hold.Say(hold.Withdraw("release") ? "released" : "was not held");
  return kExitOk;
}

// The latest goes first, so an earlier one must make way.
int Bump(const Options& options) {
  Order bump(options, "Bump");
  const bool was_bumped = bump.Withdraw("bump");
  if (!options.undo) bump.Give("bump");
  bump.Say(!options.undo ? "bumped" : (was_bumped ? "is back in its place" : "was not bumped"));
  return kExitOk;
}

Command CommandFor(const std::string& name, std::string summary, int (*run)(const Options&)) {
  const auto options = std::make_shared<Options>();
  std::vector<Flag> flags = {TargetFlag(options->target)};
  if (run == Bump) flags.push_back({"--undo", &options->undo, "", "Put it back in its place"});
  return {name, std::move(summary), fmt::format("orslot {} job/train -n vision", name),
          options->cluster.With(ClusterFlags::Scope::kNamespace, std::move(flags)),
          [options, run] { return run(*options); }};
}

}  // namespace

Command HoldCommand() {
  return CommandFor("hold", "Keep a workload's waiting pods from starting", Hold);
}
Command ReleaseCommand() { return CommandFor("release", "Let a held workload go on", Release); }
Command BumpCommand() {
  return CommandFor("bump", "Put a workload first among its priority (for administrators)", Bump);
}

}  // namespace orslot

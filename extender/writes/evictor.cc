#include "extender/writes/evictor.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "codec/annotations.h"
#include "codec/disruption_reader.h"
#include "codec/fields.h"
#include "codec/owners.h"
#include "codec/pod_patches.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"

namespace orslot {
namespace {

class Evictor {
 public:
  Evictor(KubeApi& api, const CallOptions& options, const action::Evict& evict, Time now,
          int attempt)
      : api_(api), options_(options), evict_(evict), now_(now), attempt_(attempt) {}

  GroupResult Run() {
    if (!ReadVictims()) return {};
    for (const auto step : {&Evictor::CheckBudgets, &Evictor::EstimateStarts, &Evictor::Mark}) {
      if (Stop stop = (this->*step)()) return *stop;
    }
    TellOwners();  // First, so that no crash leaves an eviction unexplained.
    return Evict();
  }

 private:
  struct Victim {
    PodRef ref;
    Document object;
    bool covered = false;  // By a budget.
  };
  // The result of this try, from a step that ends it.
  using Stop = std::optional<GroupResult>;

  // Those that have not ended. False if that cannot be told now.
  bool ReadVictims() {
    victims_.clear();
    return std::ranges::all_of(evict_.pods, [&](const PodRef& pod) {
      HttpResponse read = Call({"GET", PathOf(pod)});
      if (!read.ok()) return read.status == 404;
      Document object = Document::ParseJson(std::move(read.body));
      const std::string_view phase = object.root()["status"]["phase"].text();
      if (IsLive(object.root(), pod.uid) && phase != "Succeeded" && phase != "Failed") {
        victims_.push_back({pod, std::move(object)});
      }
      return true;
    });
  }

  // The Scheduler's view of them may be behind, and the API server judges one pod at a time.
  Stop CheckBudgets() {
    std::set<std::string> namespaces;
    for (const Victim& victim : victims_) namespaces.insert(victim.ref.ns);
    for (const std::string& ns : namespaces) {
      HttpResponse listed =
          Call({"GET", "/apis/policy/v1/namespaces/" + UrlEscape(ns) + "/poddisruptionbudgets"});
      if (!listed.ok()) return Failed(listed);
      const Document budgets = Document::ParseJson(std::move(listed.body));
      for (const Value object : budgets.root()["items"]) {
        const DisruptionBudget budget = ReadDisruptionBudget(object);
        if (!Allows(budget)) return Spare("PodDisruptionBudget " + budget.name + " forbids it");
      }
    }
    return std::nullopt;
  }

  // The API server evicts no pod that two budgets cover.
  bool Allows(const DisruptionBudget& budget) {
    int left = budget.allowed;
    for (Victim& victim : victims_) {
      const Value pod = victim.object.root();
      const bool counts = victim.ref.ns == budget.ns &&
                          pod["status"]["phase"].text() == "Running" &&
                          budget.selector.Selects("", ReadLabels(pod["metadata"]["labels"]));
      if (counts && (--left < 0 || std::exchange(victim.covered, true))) return false;
    }
    return true;
  }

  // Somebody's webhook may protect one of them.
  Stop EstimateStarts() {
    for (const Victim& victim : victims_) {
      const HttpResponse tried = Call(EvictionRequest(victim.ref, /*dry_run=*/true));
      if (!tried.ok() && tried.status != 404) return Failed(tried);
    }
    return std::nullopt;
  }

  Stop Mark() {
    for (const Victim& victim : victims_) {
      const JsonPatch mark = ReplacementPatch(victim.object.root(), {now_}, annotation::kEvicting);
      if (mark.empty()) continue;
      // A failed test is a 422: the pod has changed since it was read.
      const HttpResponse marked = Call({"PATCH", PathOf(victim.ref), kJsonPatchType, mark.text()});
      if (marked.status == 422 || marked.status == 404) return GroupResult();
      if (!marked.ok()) return Failed(marked);
    }
    return std::nullopt;
  }

  void TellOwners() const {
    std::map<std::string, std::vector<const Victim*>> by_owner;
    for (const Victim& victim : victims_) {
      const Value owner = ControllerOf(victim.object.root());
      if (owner) by_owner[owner["uid"].str()].push_back(&victim);
    }
    for (const auto& [uid, pods] : by_owner) {
      const ObjectRef owner = RefTo(ControllerOf(pods[0]->object.root()));
      const std::string others =
          pods.size() > 1 ? fmt::format(" and {} more", pods.size() - 1) : "";
      Record(
          {owner.kind,
           {pods[0]->ref.ns, owner.name, uid},
           true,
           evict_.reason,
           fmt::format("Evicting pod {}{}, because {}", pods[0]->ref.name, others, evict_.message),
           owner.api_version});
    }
  }

  GroupResult Evict() {
    std::optional<HttpResponse> failure;
    std::vector<PodRef> evicted;
    for (auto victim = victims_.begin(); victim != victims_.end() && !failure; ++victim) {
      HttpResponse response = Call(EvictionRequest(victim->ref, /*dry_run=*/false));
      if (response.ok()) evicted.push_back(victim->ref);
      if (!response.ok() && response.status != 404) failure = std::move(response);
    }
    for (const PodRef& pod : evicted) {
      Record({"Pod", pod, true, evict_.reason, "Evicted, because " + evict_.message});
    }
    return failure ? Failed(*failure) : GroupResult{Outcome::kDone};
  }

  // A 429 is also how a budget refuses, which the next try sees for itself.
  GroupResult Failed(const HttpResponse& response) {
    return MayPass(response) && attempt_ < kAttempts ? GroupResult()
                                                     : Spare(DescribeFailure(response));
  }

  // Gives the pods back to their Jobs, however long that takes.
  GroupResult Spare(const std::string& why) {
    const auto unmark = [&](const Victim& victim) {
      const JsonPatch patch = ReprievePatch(victim.object.root(), annotation::kEvicting);
      return patch.empty() ||
             Call({"PATCH", PathOf(victim.ref), kJsonPatchType, patch.text()}).ok();
    };
    if (!ReadVictims() || !std::ranges::all_of(victims_, unmark)) return {};
    return {Outcome::kRefused,
            fmt::format("Not evicted: {}. It was to go because {}", why, evict_.message)};
  }

  void Record(const action::Notice& notice) const { Call(RequestFor(notice, now_)); }

  HttpResponse Call(const HttpRequest& request) const {
    return CallAndLog(api_, request, options_);
  }

  KubeApi& api_;
  const CallOptions& options_;
  const action::Evict& evict_;
  const Time now_;
  const int attempt_;
  std::vector<Victim> victims_;
};

}  // namespace

GroupResult TryEvict(KubeApi& api, const CallOptions& options, const action::Evict& evict, Time now,
                     int attempt) {
  return Evictor(api, options, evict, now, attempt).Run();
}

}  // namespace orslot

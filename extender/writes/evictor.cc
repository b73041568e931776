#include "extender/writes/evictor.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "codec/annotations.h"
#include "codec/disruption_reader.h"
#include "codec/fields.h"
#include "codec/mark_patches.h"
#include "codec/owners.h"
#include "codec/pod_rules_reader.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"

namespace orslot {
namespace {

class Evictor {
 public:
  Evictor(KubeApi& api, const CallOptions& options, const action::Evict& evict, Time now,
          int attempt, const std::atomic<bool>& called_off)
      : api_(api),
        options_(options),
        evict_(evict),
        now_(now),
        attempt_(attempt),
        called_off_(called_off) {}

  GroupResult Run() {
    if (!ReadVictims()) return {};
    if (victims_.empty()) return {Outcome::kDone};
    for (const auto step : {&Evictor::CheckBudgets, &Evictor::DryRun, &Evictor::DryRunResize,
                            &Evictor::TellTaker, &Evictor::Mark, &Evictor::TellOwners}) {
      if (called_off_ && !has_begun_) return Spare({Outcome::kFailed});
      if (Stop stop = (this->*step)()) return *stop;
    }
    return Evict();
  }

 private:
  struct Victim {
    const action::Evict::Victim* ref = nullptr;
    Document object;
    bool covered = false;  // By a budget.
  };
  // The result of this try, from a step that ends it.
  using Stop = std::optional<GroupResult>;

  static std::string_view PhaseOf(const Victim& victim) {
    return victim.object.root()["status"]["phase"].text();
  }
  static std::string VersionOf(const Document& pod) {
    return pod.root()["metadata"]["resourceVersion"].str();
  }

  // Those that have not ended. False if that cannot be told now.
  bool ReadVictims() {
    victims_.clear();
    return std::ranges::all_of(evict_.pods, [&](const action::Evict::Victim& pod) {
      HttpResponse read = Call({"GET", PathOf(pod)});
      if (!read.ok() && read.status != 404) return false;
      Victim victim{&pod, read.ok() ? Document::ParseJson(std::move(read.body)) : Document()};
      if (!read.ok() || !IsLive(victim.object.root(), pod.uid)) {
        has_begun_ |= attempt_ > 0;
        return true;
      }
      if (PhaseOf(victim) == "Succeeded") return Unmark(victim);
      // One that fails with the mark may have lost a peer to this eviction, so it goes too.
      if (PhaseOf(victim) == "Failed" &&
          !AnnotationsOf(victim.object.root())[annotation::kEvicting])
        return true;
      victims_.push_back(std::move(victim));
      return true;
    });
  }

  // The Scheduler's view of them may be behind, and the API server judges one pod at a time.
  Stop CheckBudgets() {
    std::set<std::string> namespaces;
    for (const Victim& victim : victims_) namespaces.insert(victim.ref->ns);
    for (const std::string& ns : namespaces) {
      HttpResponse listed =
          Call({"GET", "/apis/policy/v1/namespaces/" + UrlEscape(ns) + "/poddisruptionbudgets"});
      if (!listed.ok()) return Failed(listed);
      const Document budgets = Document::ParseJson(std::move(listed.body));
      for (const Value object : budgets.root()["items"]) {
        const DisruptionBudget budget = ReadDisruptionBudget(object);
        if (!Allows(budget)) return Refuse("PodDisruptionBudget " + budget.name + " forbids it");
      }
    }
    return std::nullopt;
  }

  bool Allows(const DisruptionBudget& budget) {
    int left = budget.allowed;
    for (Victim& victim : victims_) {
      const Value object = victim.object.root();
      const Disruption pod{.health = ReadHealth(object), .labels = ReadPodLabels(object)};
      if (victim.ref->ns != budget.ns || !DisruptionBudget::Concern(pod) ||
          !budget.selector.Matches(pod.labels))
        continue;
      if (std::exchange(victim.covered, true) || (budget.Charges(pod) && --left < 0)) return false;
    }
    return true;
  }

  // Somebody's webhook may protect one of them.
  Stop DryRun() {
    for (const Victim& victim : victims_) {
      const HttpResponse tried = Call(EvictionRequest(*victim.ref, /*dry_run=*/true));
      if (!tried.ok() && tried.status != 404) return Failed(tried);
    }
    return std::nullopt;
  }

  Stop DryRunResize() {
    if (has_begun_ || !evict_.taker || !evict_.taker->resize) return std::nullopt;
    const GroupResult tried =
        TryResize(api_, options_, *evict_.taker->resize, attempt_, /*dry_run=*/true);
    if (tried.outcome == Outcome::kDone) return std::nullopt;
    if (tried.outcome != Outcome::kRefused) return tried.outcome ? Spare(tried) : tried;
    Record({"Pod", evict_.taker->pod, true, "ResizeRefused", tried.why});
    return Spare({Outcome::kFailed});
  }

  // A pod that has no room for the record must not starve for that.
  Stop TellTaker() {
    if (has_begun_ || !evict_.taker) return std::nullopt;
    const HttpResponse told = Call(RecordRequest(evict_.taker->pod, evict_.taker->cleared));
    if (told.status == 404) return Spare({Outcome::kFailed});
    return MayPass(told) ? Stop(Failed(told)) : std::nullopt;
  }

  Stop Mark() {
    std::map<std::string, Document> jobs;  // By path.
    for (Victim& victim : victims_) {
      const Value owner = ControllerOf(victim.object.root());
      const std::string path = KindOfOwner(owner) == Owner::Kind::kJob
                                   ? PathOfController(RefTo(owner), victim.ref->ns)
                                   : "";
      const auto [job, is_new] = jobs.try_emplace(path, Document::ParseJson("{}"));
      if (is_new && !path.empty()) {
        HttpResponse read = Call({"GET", path});
        if (MayPass(read)) return Failed(read);
        if (read.ok()) job->second = Document::ParseJson(std::move(read.body));
      }
      const JsonPatch mark =
          MarkPatch(victim.object.root(), {now_}, annotation::kEvicting, job->second.root(),
                    {victim.ref->reason, victim.ref->message});
      if (mark.empty()) continue;

      HttpResponse marked = Call({"PATCH", PathOf(*victim.ref), kJsonPatchType, mark.text()});
      // A failed test is a 422, as is the refusal of an admission policy.
      if (marked.status == 404 || (marked.status == 422 && Reread(victim).status != 200))
        return GroupResult();
      if (!marked.ok()) return Failed(marked);
      victim.object = Document::ParseJson(std::move(marked.body));
    }
    return std::nullopt;
  }

  // Before any is evicted, so that no crash leaves an eviction unexplained.
  Stop
  TellOwners() {  // NOLINT(readability-make-member-function-const): it is a step like the rest.
    std::map<std::pair<std::string, std::string>, std::vector<const Victim*>> by_owner;
    for (const Victim& victim : victims_) {
      const Value owner = ControllerOf(victim.object.root());
      if (owner && !has_begun_ && !victim.ref->reason.empty())
        by_owner[{owner["uid"].str(), victim.ref->reason}].push_back(&victim);
    }
    for (const auto& [key, pods] : by_owner) {
      const action::Evict::Victim& first = *pods[0]->ref;
      const ObjectRef owner = RefTo(ControllerOf(pods[0]->object.root()));
      const std::string others =
          pods.size() > 1 ? fmt::format(" and {} more", pods.size() - 1) : "";
      Record({owner.kind,
              {first.ns, owner.name, owner.uid},
              true,
              first.reason,
              fmt::format("Evicting pod {}{}, because {}", first.name, others, first.message),
              owner.api_version});
    }
    return std::nullopt;
  }

  GroupResult Evict() {
    std::optional<HttpResponse> failure;
    std::vector<const action::Evict::Victim*> evicted;
    for (auto victim = victims_.begin(); victim != victims_.end() && !failure; ++victim) {
      HttpResponse response = EvictUnlessChanged(*victim);
      if (response.ok() && !victim->ref->reason.empty()) evicted.push_back(victim->ref);
      if (!response.ok() && response.status != 404) failure = std::move(response);
    }
    for (const action::Evict::Victim* pod : evicted)
      Record({"Pod", *pod, true, pod->reason, "Evicted, because " + pod->message});
    if (failure && failure->status == 409) return {};
    return failure ? Failed(*failure) : GroupResult{Outcome::kDone};
  }

  // A 409 if it has changed, since it may have finished. One that never stands still goes all the
  // same.
  HttpResponse EvictUnlessChanged(const Victim& victim) const {
    const std::string version = attempt_ < kAttempts ? VersionOf(victim.object) : "";
    if (!victim.covered || version.empty())
      return Call(EvictionRequest(*victim.ref, /*dry_run=*/false, version));
    // The API server would take from the budget before it looks at the version.
    const HttpResponse read = Reread(victim);
    return read.ok() ? Call(EvictionRequest(*victim.ref, /*dry_run=*/false)) : read;
  }

  // A 409 if it has changed.
  HttpResponse Reread(const Victim& victim) const {
    HttpResponse read = Call({"GET", PathOf(*victim.ref)});
    if (!read.ok()) return read;
    return {VersionOf(Document::ParseJson(std::move(read.body))) == VersionOf(victim.object) ? 200
                                                                                             : 409};
  }

  // A 429 is also how a budget refuses, which the next try sees for itself.
  GroupResult Failed(const HttpResponse& response) {
    return MayPass(response) && attempt_ < kAttempts ? GroupResult()
                                                     : Refuse(DescribeFailure(response));
  }

  GroupResult Refuse(const std::string& why) {
    return Spare({Outcome::kRefused, fmt::format("Not evicted: {}. It was to go because {}", why,
                                                 evict_.pods[0].message)});
  }

  // Gives the pods back to their Jobs, however long that takes.
  GroupResult Spare(GroupResult result) {
    if (!ReadVictims() || !std::ranges::all_of(victims_, std::bind_front(&Evictor::Unmark, this)))
      return {};
    if (evict_.taker && victims_.size() == evict_.pods.size())
      api_.Call(EraseRequest(evict_.taker->pod, evict_.taker->cleared), options_);
    return result;
  }

  bool Unmark(const Victim& victim) const {
    const JsonPatch patch = ReprievePatch(victim.object.root(), annotation::kEvicting);
    return patch.empty() || PhaseOf(victim) == "Failed" ||
           Call({"PATCH", PathOf(*victim.ref), kJsonPatchType, patch.text()}).ok();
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
  const std::atomic<bool>& called_off_;
  std::vector<Victim> victims_;
  bool has_begun_ = false;  // An earlier try may have told one to stop, so the rest must follow.
};

}  // namespace

GroupResult TryEvict(KubeApi& api, const CallOptions& options, const action::Evict& evict, Time now,
                     int attempt, const std::atomic<bool>& called_off) {
  return Evictor(api, options, evict, now, attempt, called_off).Run();
}

}  // namespace orslot

#include "policies/queue/workload.h"
#include "policies/tuning.h"

#include <algorithm>
#include <functional>
#include <set>

namespace orslot {

namespace {

// The different terms that these pods have about other pods.
std::vector<const PodTerm*> TermsOf(const std::map<QueueKey, QueuedPod*>& pods) {
  std::set<std::reference_wrapper<const PodTerm>, std::less<PodTerm>> terms;
  const PreparedRequest* last = nullptr;
  for (const auto& [key, pod] : pods) {
    const Sparse<PodRules>& rules = pod->requirements().rules;
    if (!rules.is_set() || std::exchange(last, &pod->prepared()) == &pod->prepared()) continue;
    terms.insert(rules->affinity.begin(), rules->affinity.end());
    terms.insert(rules->anti_affinity.begin(), rules->anti_affinity.end());
    for (const SpreadConstraint& spread : rules->spread) terms.insert(spread.term);
    if (terms.size() >= kMostTermsOfGroup) break;
  }
  std::vector<const PodTerm*> listed;
  for (const PodTerm& term : terms) listed.push_back(&term);
  return listed;
}

}  // namespace

GroupSpec Workload::spec() const {
  return SpecWith(specs_.empty() ? GroupSpec{id_.first, size()} : specs_.begin()->first);
}

GroupSpec Workload::SpecWith(GroupSpec spec) const {
  for (const auto& [other, members] : specs_) {
    spec.mix &= other.mix;
    spec.within = std::max(spec.within, other.within);
  }
  const int size = SizeWith(spec);
  spec.workers = std::max(size, 1);
  if (size > 0 && size <= kMaxWorkers) spec.sizing = GroupSpec::Sizing::kGiven;
  return spec;
}

int Workload::size() const {
  return std::max(specs_.empty() ? roster_->strength() : SizeWith(specs_.rbegin()->first), 1);
}

bool Workload::awaits_declaration() const {
  return sizing() == GroupSpec::Sizing::kDeclared &&
         (!circumstances_->declared || circumstances_->declared->stages.empty());
}

bool Workload::chooses_size() const {
  return !specs_.empty() && SizeWith(specs_.rbegin()->first) == 0;
}

int Workload::started() const {
  const int declared = circumstances_->declared ? circumstances_->declared->succeeded : 0;
  return roster_->running() + std::max(roster_->succeeded() + roster_->presumed(), declared);
}

bool Workload::RunsBeside(const GroupSpec& member) const {
  const std::optional<Declaration>& declared = circumstances_->declared;
  if (roster_->running() == 0) return false;
  if (member.sizing != GroupSpec::Sizing::kDeclared) return true;
  // Until it is declared, there may be stages.
  if (!declared) return member.part.empty();
  return declared->stages.size() < 2 || started() > StartedOutside(StageWith(member));
}

std::optional<std::pair<int64_t, int64_t>> Workload::incarnations() const {
  std::optional<std::pair<int64_t, int64_t>> range;
  const auto add = [&](int64_t it) {
    range = range ? std::pair(std::min(range->first, it), std::max(range->second, it))
                  : std::pair(it, it);
  };
  for (const auto& [incarnation, members] : roster_->incarnations()) add(incarnation);
  for (const auto& [spec, members] : specs_) {
    if (spec.incarnation != Membership::kNoIncarnation) add(spec.incarnation);
  }
  return range;
}

int Workload::missing() const {
  if (runs()) return 1;
  const int wanted =
      chooses_size() ? static_cast<int>(queued_.size()) : size() - started() - tally_.ticketed;
  return std::max(wanted, 1);
}

bool Workload::ClosedTo(const GroupSpec& member) const {
  const bool is_chosen = member.sizing == GroupSpec::Sizing::kChosen;
  return circumstances_->evicting || tally_.clearing > 0 ||
         (is_chosen && roster_->running() + tally_.ticketed >= std::max(SizeWith(member), 1));
}

bool Workload::recovering() const {
  if (circumstances_->kept) return true;
  const std::optional<Declaration>& declared = circumstances_->declared;
  const int most = declared ? declared->most.value_or(kMaxWorkers) : kMaxWorkers;
  return roster_->running() > 0 && started() < std::min({size(), roster_->strength(), most});
}

bool Workload::ready() const {
  // Until its owner has just so many pods, it may yet delete the ones that have tickets.
  const std::optional<Choice>& choice = circumstances_->choice;
  if (choice && started() == 0 && (choice->resizing != 0 || tally_.unticketed > 0)) return false;
  return runs() || started() + tally_.ticketed - tally_.promised >= size();
}

Lineup Workload::NextLineup(const Graph& graph) const {
  Lineup lineup{{.spec = spec()}};
  std::vector<Role>& roles = lineup.request.roles;
  // Members that are alike still differ if the terms of others tell their labels apart.
  const std::vector<const PodTerm*> terms =
      is_group() ? TermsOf(queued_) : std::vector<const PodTerm*>();
  std::map<std::reference_wrapper<const Likeness>, std::map<size_t, size_t>, std::less<Likeness>>
      role_of;
  std::vector<std::pair<size_t, PodSerial>> members;
  const int wanted = missing();
  for (auto member = queued_.begin(); std::ssize(members) < wanted; ++member) {
    const QueuedPod* const pod = member->second;
    const Likeness& likeness = pod->membership().place->likeness;
    size_t selected_by = 0;
    for (const PodTerm* term : terms)
      selected_by = 3 * selected_by + (term->selector.Matches(pod->pending().labels) ? 1 : 0);
    const auto [role, is_new] = role_of[likeness].try_emplace(selected_by, roles.size());
    if (is_new) {
      roles.push_back({{.prepared = pod->observed().prepared,
                        .mutability = likeness.mutability,
                        .key = first().key(),
                        .labels = LabelsOf(pod->observed().pending),
                        .selected_by = selected_by},
                       0});
    }
    ++roles[role->second].count;
    members.emplace_back(role->second, pod->serial());
  }
  if (roles.size() > 1) {
    // Victims are picked role by role, and one with an affinity must find the others placed.
    const auto follows = [](const Role& it) {
      return !it.query.prepared->requirements().rules->affinity.empty();
    };
    std::ranges::stable_sort(
        members, {}, [&](const auto& it) { return std::pair(follows(roles[it.first]), it.first); });
    std::ranges::stable_sort(roles, {}, follows);
    Duration longest{0};
    for (const Role& role : roles) {
      for (const CandidatePtr& it : role.query.prepared->candidates())
        longest = std::max(longest, it->limit.value_or(longest));
    }
    for (Role& role : roles) role.query.group_limit = longest;
  }
  lineup.request.NotePodRules();
  for (const auto& [role, serial] : members) lineup.pods.push_back(serial);
  Confine(lineup.request, graph);
  return lineup;
}

SearchQuery Workload::QueryFor(const QueuedPod& member, const ClusterState& cluster) const {
  SearchQuery query{member.observed().prepared, member.MutabilityAt(cluster.now()), member.key()};
  query.labels = LabelsOf(member.observed().pending);
  if (const Ticket* own = member.ticket()) {
    query.within = spec().within;
    query.granted = query.beside = own->node();
  } else {
    Confine(query, spec().within, cluster.graph());
  }
  return query;
}

void Workload::Confine(WorkloadRequest& request, const Graph& graph) const {
  if (started() + tally_.ticketed == 0) return;
  request.near.clear();
  const int workers = request.spec.workers;
  bool has_formations = false;
  for (Role& role : request.roles) {
    Confine(role.query, request.spec.within, graph);
    for (const Formation& formation : role.query.prepared->request().formations) {
      has_formations = true;
      if (workers >= formation.workers.min && workers <= formation.workers.max) continue;
      role.query.mutability.allowed &= ~formation.shapes;
    }
  }
  if (request.spec.mix && !has_formations) return;
  for (const auto& [uid, member] : roster_->members()) {
    if (member.stage != Roster::Stage::kLeaving) ++request.placed[{member.role, member.shape}];
  }
  for (const QueuedPod* member : members_) {
    if (member->ticket() == nullptr) continue;
    ++request.placed[{member->requirements().role(), member->ticket()->label()}];
  }
}

const Ticket* Workload::AnyTicket() const {
  if (tally_.ticketed == 0) return nullptr;
  return (*std::ranges::find_if(members_, &QueuedPod::ticket))->ticket();
}

void Workload::Join(QueuedPod& pod, const Membership& membership) {
  members_.insert(&pod);
  tally_.Add(membership.tally, 1);
  if (is_group()) ++specs_[*membership.spec];
  if (membership.place) queued_.emplace(membership.place->key, &pod);
}

void Workload::Leave(QueuedPod& pod, const Membership& membership) {
  members_.erase(&pod);
  tally_.Add(membership.tally, -1);
  if (is_group() && --specs_[*membership.spec] == 0) specs_.erase(*membership.spec);
  if (membership.place) queued_.erase(membership.place->key);
}

void Workload::NoteArrival(Time now) {
  last_arrival_ = now;
  if (roster_->presumed() == 0) return;
  const auto waits = [](const QueuedPod* member) { return member->exists() && !member->leaving(); };
  EditRoster().NoteWaiting(static_cast<int>(std::ranges::count_if(members_, waits)));
}

void Workload::AfterChange(Time now) {
  ticketed_since_ = tally_.ticketed == 0 ? kNever : std::min(ticketed_since_, now);
  const int reached = 2 * roster_->running() + tally_.passed;
  if (tally_.ticketed == 0) {
    furthest_ = reached;
    last_progress_ = {};
  } else if (reached > furthest_) {
    furthest_ = reached;
    last_progress_ = now;
  }
}

GroupSpec::Sizing Workload::sizing() const {
  return specs_.empty() ? GroupSpec::Sizing::kGiven : specs_.rbegin()->first.sizing;
}

size_t Workload::StageWith(const GroupSpec& spec) const {
  const Declaration& declared = *circumstances_->declared;
  size_t stage = declared.StageOf(spec.part);
  for (const auto& [other, members] : specs_) stage = std::min(stage, declared.StageOf(other.part));
  return stage;
}

int Workload::StartedOutside(size_t stage) const {
  int outside = 0;
  for (const auto& [part, started] : roster_->parts()) {
    outside += circumstances_->declared->StageOf(part) != stage ? started : 0;
  }
  return outside;
}

// With those of other stages that have started, since started() counts them.
int Workload::DeclaredSizeWith(const GroupSpec& spec) const {
  const std::optional<Declaration>& declared = circumstances_->declared;
  if (!declared || declared->stages.empty()) return kMaxWorkers + 1;
  if (declared->stages.size() == 1) return declared->stages[0];
  const size_t stage = StageWith(spec);
  return std::min(declared->stages[stage] + StartedOutside(stage), kMaxWorkers);
}

int Workload::SizeWith(const GroupSpec& spec) const {
  const auto& [declared, choice, kept, evicting] = *circumstances_;
  if (spec.sizing == GroupSpec::Sizing::kDeclared) return DeclaredSizeWith(spec);
  if (spec.sizing == GroupSpec::Sizing::kGiven) {
    const int given = std::max(spec.workers, specs_.empty() ? 0 : specs_.rbegin()->first.workers);
    return declared ? std::min(given, declared->most.value_or(given)) : given;
  }
  if (roster_->strength() > 0) return roster_->strength();
  if (kept) return kept->workers;
  if (declared && declared->succeeded > 0) return declared->stages.back();
  return choice ? choice->workers : 0;
}

void Workload::Confine(SearchQuery& query, GroupSpec::Within within, const Graph& graph) const {
  if (within == GroupSpec::Within::kCluster) return;
  std::optional<NodeId> beside;
  for (const auto& [uid, member] : roster_->members()) {
    if (member.stage != Roster::Stage::kLeaving) beside = graph.Find(member.node);
    if (beside) break;
  }
  if (const Ticket* ticket = beside ? nullptr : AnyTicket()) beside = ticket->node();
  if (!beside) return;
  query.within = within;
  query.beside = *beside;
}

}  // namespace orslot

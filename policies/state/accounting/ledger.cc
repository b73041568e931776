#include "policies/state/accounting/ledger.h"

#include <algorithm>

#include "policies/state/teams/team_usage.h"

namespace orslot {
namespace {

Finding Follow(const Finding& before, std::string fault, Time now) {
  const bool flipped = fault.empty() != before.fault.empty() || before.changed == Time();
  return {std::move(fault), flipped ? now : before.changed};
}

// All that can change without its own account doing so.
auto Surroundings(const AllocationStatus& status) {
  return std::tie(status.within_share, status.valid, status.guarantee_fits, status.effective,
                  status.guarantee_kept, status.in_use, status.borrowed, status.words);
}

}  // namespace

Ledger::Ledger(ClusterState& cluster, Outbox& outbox)
    : cluster_(cluster), outbox_(outbox), idle_pace_(kBetweenIdleSaves, kSavesAtOnce) {}

bool Ledger::Set(const Allocation& allocation, bool reload) {
  const TeamPtr known = cluster_.teams().Find(allocation.name);
  const bool is_new = reload || !known || known->allocation()->uid != allocation.uid;
  if (!is_new && known->spec() == allocation.spec) return false;  // The echo of our own write.
  if (is_new) saved_[allocation.name] = {Time(), allocation.status.value_or(AllocationStatus())};
  cluster_.SetAllocation(allocation, is_new);
  SaveSoon();
  return true;
}

void Ledger::Remove(const std::string& name) {
  if (saved_.erase(name) == 0) return;
  cluster_.RemoveAllocation(name);
  SaveSoon();
}

void Ledger::Reload() {
  for (const auto& [name, saved] : saved_) {
    Set(Allocation(*cluster_.teams().Find(name)->allocation()), true);
  }
}

void Ledger::SaveSoon() {
  if (saved_.empty() || !cluster_.config().save_balances) return;
  next_save_ = std::min(next_save_, std::max(cluster_.now(), last_save_ + kSaveAfterChange));
}

void Ledger::Run() {
  for (const std::string& name : cluster_.TakeChangedAccounts()) {
    if (const auto saved = saved_.find(name); saved != saved_.end()) saved->second.outdated = true;
    SaveSoon();
  }
  if (next_run() <= cluster_.now()) Save(false);
}

void Ledger::SaveAll() {
  saved_until_.clear();
  do Save(true);
  while (!saved_until_.empty());
}

void Ledger::Save(bool all) {
  const Time now = last_save_ = cluster_.now();
  if (saved_until_.empty()) next_save_ = kNever;
  const std::vector<TeamUsage> usages = UsageOfTeams(cluster_, saved_until_, kTeamsPerSave);
  std::vector<const Allocation*> allocations;
  size_t first = 0;  // Among those, of the `usages`.
  for (const auto& [name, team] : cluster_.teams().by_name()) {
    allocations.push_back(team->allocation());
    if (name <= saved_until_) ++first;
  }
  saved_until_ = first + usages.size() < allocations.size() ? usages.back().team->name() : "";
  const std::vector<std::string> over_share =
      OverShare(allocations, Total(cluster_.throughput()), cluster_.config(), now);

  // Long enough for the pace to come to each.
  const Duration idle_interval =
      std::max(kSaveWhileAccruing, kBetweenIdleSaves * std::ssize(allocations));
  for (size_t i = 0; i < usages.size(); ++i) {
    const Team& team = *usages[i].team;
    Saved& saved = saved_[team.name()];
    const Account& account = cluster_.AccountOf(team);
    AllocationStatus status = account.status();
    status.within_share = Follow(saved.status.within_share, over_share[first + i], now);
    status.valid = Follow(saved.status.valid, team.mistake, now);
    status.guarantee_fits = Follow(saved.status.guarantee_fits, usages[i].overcommitment, now);
    status.effective = Follow(saved.status.effective, usages[i].ignored, now);
    status.guarantee_kept = Follow(saved.status.guarantee_kept, team.obstruction, now);
    status.recent_use_by = team.users.Save(now);
    status.in_use = usages[i].in_use;
    status.borrowed = usages[i].borrowed;
    status.words = usages[i].words;

    const Duration interval = account.burn() > 0 ? kSaveWhileRunning : idle_interval;
    const bool moved = status.balance != saved.status.balance || status.used != saved.status.used;
    bool due = all || saved.outdated || Surroundings(status) != Surroundings(saved.status);
    if (!due && moved && now >= saved.at + interval) {
      due = account.burn() > 0 || idle_pace_.next() <= now;
      if (!due) next_save_ = std::min(next_save_, now + kSaveWhileRunning);
      if (due && account.burn() == 0) idle_pace_.Spend(now);
    }
    if (due) {
      saved = {now, status};
      outbox_.Emit(action::SaveAllocation{team.name(), team.allocation()->uid, std::move(status)});
    }
    for (const Tenant* tenant : cluster_.TenantsOf(team)) {
      if (tenant->exists() && !tenant->managed()) outbox_.Emit(action::Manage{tenant->name()});
    }
    next_save_ =
        std::min(next_save_, saved.at + interval > now ? saved.at + interval : now + interval);
  }
  next_save_ = std::max(next_save_, now + kSaveAfterChange);
}

}  // namespace orslot

#include "policies/state/teams/users.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "policies/tuning.h"

namespace orslot {

void Users::SetLabel(std::string label) {
  key_ = DigestOfText(label);
  label_ = std::move(label);
  users_.clear();
  passing_.clear();
}

void Users::Count(Digest user, Rate rate, Time now) {
  if (label_.empty()) return;
  User& known = users_[user];
  known.use = UseAt(known, now);
  known.as_of = now;
  known.rate += rate;
}

void Users::StopAll(Time now) {
  for (const auto& [digest, user] : users_) Count(digest, -user.rate, now);
}

double Users::RecentUse(Digest user, Time now) const {
  const auto known = users_.find(user);
  if (known == users_.end()) return 0;
  return UseAt(known->second, now) +
         CreditsToDouble(CostOf(known->second.rate, std::chrono::seconds(1)));
}

void Users::LearnName(std::string_view labels) {
  const size_t at = label_.empty() ? std::string_view::npos : labels.find(',' + label_ + '=');
  if (at == std::string_view::npos) return;
  labels.remove_prefix(at + label_.size() + 2);
  const std::string_view name = labels.substr(0, labels.find(','));
  users_[DigestOfText(name)].name = name;
}

std::map<std::string, double> Users::Save(Time now) {
  constexpr double kNoUse = 1e-6;
  std::erase_if(users_, [&](const auto& it) {
    return it.second.rate == 0 && UseAt(it.second, now) < kNoUse;
  });
  return Heaviest(now);
}

std::map<std::string, double> Users::Heaviest(Time now) const {
  std::vector<std::pair<double, std::string_view>> named;
  for (const auto& [digest, user] : users_) {
    if (!user.name.empty()) named.emplace_back(UseAt(user, now), user.name);
  }
  std::ranges::sort(named, std::greater());
  named.resize(std::min(named.size(), kMostUsersSaved));
  std::map<std::string, double> heaviest;
  for (const auto& [use, name] : named) heaviest.emplace(name, use);
  return heaviest;
}

void Users::Load(const std::map<std::string, double>& saved, Time as_of) {
  if (label_.empty()) return;
  for (const auto& [name, use] : saved) users_[DigestOfText(name)] = {name, 0, use, as_of};
}

std::optional<bool> Users::IsBehind(const QueueKey& holder, const QueueKey& pod) const {
  const auto passing = passing_.find(holder.serial);
  if (passing == passing_.end() || pod.line.user == holder.line.user ||
      pod.Level() != holder.Level())
    return std::nullopt;
  return passing->second.pods >= kMostColleaguesPass ||
         passing->second.heavier.contains(pod.line.user);
}

bool Users::SetHolders(std::span<const QueueKey> holders, Time now) {
  std::map<PodSerial, Passing> before = std::exchange(passing_, {});
  bool any_new = false;
  for (const QueueKey& holder : holders) {
    if (passing_.contains(holder.serial)) continue;
    any_new |= !before.contains(holder.serial);
    Passing& passing = passing_[holder.serial] = std::move(before[holder.serial]);
    passing.user = holder.line.user;
    const double own = RecentUse(passing.user, now);
    for (const auto& [digest, user] : users_) {
      if (RecentUse(digest, now) > own) passing.heavier.insert(digest);
    }
  }
  return any_new;
}

void Users::NoteStart(Digest user) {
  for (auto& [holder, passing] : passing_) passing.pods += passing.user != user ? 1 : 0;
}

double Users::UseAt(const User& user, Time now) const {
  return DecayedUse(user.use, user.rate, std::max(now - user.as_of, Duration(0)), half_life_);
}

}  // namespace orslot

#include "extender/server/leadership.h"

#include <spdlog/spdlog.h>

namespace orslot {

void Leadership::Start(const std::optional<Elector::Options>& election,
                       std::function<void()> flush) {
  flush_ = std::move(flush);
  BeginTerm(election ? Scheduler::Role::kFollower : Scheduler::Role::kLeader);
  if (!election) return;
  // The first callback takes this lock, and so finds `elector_` set.
  const std::lock_guard lock(mutex_);
  elector_ = std::make_unique<Elector>(
      *api_, *election,
      Elector::Callbacks{[this] { BeginTerm(Scheduler::Role::kLeader); },
                         [this] { BeginTerm(Scheduler::Role::kFollower); },
                         [this] { StepDown(); }});
}

void Leadership::Stop() {
  if (stopping_.exchange(true)) return;
  if (elector_) {
    elector_->Stop();
  } else if (in_term_) {
    StepDown();
  }
  in_term_ = false;
  EndMirror();
}

bool Leadership::leading() const { return in_term_ && (!elector_ || elector_->leading()); }

void Leadership::NoteSchedulerCall() {
  if (elector_ && config_.election.follow_scheduler) elector_->RequestHandover();
}

std::map<std::string, Duration> Leadership::WatchAges() const {
  const std::lock_guard lock(mutex_);
  return mirror_ ? mirror_->Ages() : std::map<std::string, Duration>();
}

std::optional<Mirror::Lag> Leadership::FindLag() const {
  const std::lock_guard lock(mutex_);
  return mirror_ ? mirror_->FindLag() : std::nullopt;
}

void Leadership::BeginTerm(Scheduler::Role role) {
  in_term_ = false;
  EndMirror();
  if (stopping_) return;
  engine_.Reset(role);
  in_term_ = role == Scheduler::Role::kLeader;
  if (api_ == nullptr) return;
  auto mirror = std::make_unique<Mirror>(*api_, engine_, config_);
  const std::lock_guard lock(mutex_);
  mirror_ = std::move(mirror);
}

void Leadership::EndMirror() {
  std::unique_ptr<Mirror> ending;
  const std::lock_guard lock(mutex_);  // Released first, so that no scrape waits for the threads.
  ending = std::move(mirror_);
}

void Leadership::StepDown() {
  spdlog::info("stepping down");
  EndMirror();
  engine_.Ask([](Scheduler& scheduler) { scheduler.SaveBalances(); });
  engine_.Reset(Scheduler::Role::kFollower);
  flush_();
}

std::optional<Time> TimeIfGranting(Engine& engine, const Leadership& leadership) {
  if (!leadership.leading()) return std::nullopt;
  return engine.Ask([](Scheduler& scheduler) {
    return scheduler.granting() ? std::optional(scheduler.now()) : std::nullopt;
  });
}

}  // namespace orslot

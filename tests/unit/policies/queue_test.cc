#include "policies/cycle/safety_net.h"
#include "policies/lifecycle/lifecycle.h"
#include "tests/unit/policies/core.h"

namespace orslot {
namespace {

// Every move that a state may make.
const std::map<std::string_view, std::string> kMoves = {
    {"Expected", "Admitted Assigned Queued Backoff Blocked Replacing"},
    {"Admitted", "Expected Assigned Offered Queued Backoff Blocked Replacing"},
    {"Unclaimed", "Queued"},
    {"Blocked", "Queued Replacing"},
    {"Queued", "Assigned Exposing Clearing Failing Backoff Blocked Replacing"},
    {"Backoff", "Queued Blocked Replacing"},
    {"Exposing", "Queued Backoff Blocked Replacing"},
    {"Clearing", "Queued Backoff Blocked Replacing"},
    {"Assigned", "Ungating Offered Queued Backoff Blocked Replacing"},
    {"Ungating", "Offered Queued Backoff Blocked Replacing"},
    {"Offered", "Permitted Binding Queued Backoff Blocked Replacing"},
    {"Permitted", "Offered Binding Queued Backoff Blocked Replacing"},
    {"Binding", "Permitted"},
    {"Replacing", "Backoff"},
    {"Failing", "Backoff"}};

template <size_t... kIndexes>
PodState StateAt(size_t index, std::index_sequence<kIndexes...> /*all*/) {
  PodState state;
  ((index == kIndexes ? void(state.emplace<kIndexes>()) : void()), ...);
  return state;
}
constexpr size_t kStates = std::variant_size_v<PodState>;
PodState StateAt(size_t index) { return StateAt(index, std::make_index_sequence<kStates>()); }

class QueueTest : public CoreTest {
 protected:
  Observation Observed(const PodTemplate& pod) {
    return {{pod.ns, pod.name, pod.name}, Prepare(pod), ReadNewPod(pod.ToJson()).pending};
  }
  QueuedPod& Add(const PodTemplate& pod, PodState state = state::Queued{}) {
    return queue_.Add(Observed(pod), {{now()}}, std::move(state));
  }
  TicketPtr NewTicket() { return Commit(cluster_, On(node_, Prepare(request_))); }
  Amount FreeCores() const { return cluster_.graph().room(node_).free[kCpu] / kUnit; }

  const std::string request_ = Only("cpu: 3");
  const NodeId node_ = AddNode(NodeWith("n", 8));
  Queue& queue_ = core_.queue;
};

TEST_F(QueueTest, MakesJustTheMovesOfTheTableAndNoneLeaksOrLosesATicket) {
  for (size_t from = 0; from < kStates; ++from) {
    for (size_t to = 0; to < kStates; ++to) {
      PodState before = StateAt(from);
      PodState after = StateAt(to);
      SCOPED_TRACE(std::string(NameOf(before)) + " to " + std::string(NameOf(after)));
      const bool allowed =
          from == to || kMoves.at(NameOf(before)).find(NameOf(after)) != std::string::npos;
      const bool had = TicketSlot(before) != nullptr;
      const bool has = NeedsTicket(after) || (had && TicketSlot(after) != nullptr);
      if (had) *TicketSlot(before) = NewTicket();
      if (has && !had) *TicketSlot(after) = NewTicket();
      QueuedPod& pod = Add({"pod", request_}, std::move(before));

      if (allowed) {
        queue_.Move(pod, std::move(after));
      } else {
        EXPECT_THROW(queue_.Move(pod, std::move(after)), std::logic_error);
      }
      EXPECT_EQ(pod.state().index(), allowed ? to : from);
      EXPECT_EQ(FreeCores(), (allowed ? has : had) ? 5 : 8);
      EXPECT_EQ(queue_.tally().ticketed, pod.ticket() != nullptr ? 1 : 0);
      EXPECT_EQ(queue_.classes().in_order().size(), pod.is<state::Queued>() ? 1 : 0);
      queue_.Remove(pod);
      EXPECT_EQ(FreeCores(), 8);
      EXPECT_EQ(queue_.next_timer(), kNever);
    }
  }
}

TEST_F(QueueTest, NoStateThatNeedsATicketIsLeftWithoutOne) {
  QueuedPod& pod = Add({"pod", request_});
  EXPECT_THROW(queue_.Move(pod, state::Assigned{}), std::logic_error);
  queue_.Move(pod, state::Assigned{kNever, NewTicket()});
  EXPECT_THROW(queue_.SetTicket(pod, nullptr), std::logic_error);
}

TEST_F(QueueTest, LonePodsThatAreAlikeShareAClass) {
  Add({"a", request_});
  Add({"b", request_});
  Add({"c", Only("cpu: 1")});
  ASSERT_EQ(queue_.classes().in_order().size(), 2);
  EXPECT_EQ(queue_.classes().in_order().begin()->second->pods(), 2);
}

TEST_F(QueueTest, AWorkloadHasTheRolesAndSizeOfItsLiveMembers) {
  const auto member = [](const char* name, const std::string& request, int workers) {
    return PodTemplate{.name = name, .request = request, .group = "g", .workers = workers};
  };
  const QueuedPod& first = Add(member("w0", request_, 3));
  const QueuedPod& launcher = Add(member("launcher", Only("cpu: 1"), 3));
  const QueuedPod& second = Add(member("w1", request_, 3));
  QueuedPod& mistyped = Add(member("w2", request_, 9));
  const Workload& workload = first.workload();
  EXPECT_FALSE(workload.complete());
  queue_.Remove(mistyped);

  const Lineup lineup = workload.NextLineup(cluster_.graph());
  ASSERT_EQ(lineup.request.roles.size(), 2);
  EXPECT_EQ(lineup.request.roles[0].count, 2);
  EXPECT_THAT(lineup.pods,
              testing::ElementsAre(first.serial(), second.serial(), launcher.serial()));
}

TEST_F(QueueTest, ARefusalIsUndoneJustByTheEventsThatItNames) {
  using testing::ElementsAre;
  Waitlist waitlist(cluster_);
  const auto refuse = [&](ClassId id, const RetryWhen& retry, const std::string& ns) {
    waitlist.Refuse(ns, {{.serial = id}, id}, retry);
  };
  refuse(1, {}, "a");
  refuse(2, {.tenant_loosens = true}, "b");
  refuse(3, {.queue_advances = true}, "c");
  refuse(4, {.tenant_loosens = true, .at = now() + 1s}, "d");
  EXPECT_FALSE(waitlist.due());

  waitlist.Hear({.loosened = {"b"}});
  EXPECT_THAT(waitlist.TakeDue().namespaces, ElementsAre("b"));
  SetTime(waitlist.next_retry());
  EXPECT_THAT(waitlist.TakeDue().namespaces, ElementsAre("d"));
  waitlist.NoteDeparture();
  EXPECT_THAT(waitlist.TakeDue().active, ElementsAre(3));
  waitlist.Hear({.gained = {node_}});
  EXPECT_THAT(waitlist.TakeDue().namespaces, ElementsAre("a", "b", "d"));
}

TEST_F(QueueTest, OneNamespacesVainLooksKeepNoOtherFromItsFirstOrItsNext) {
  Waitlist waitlist(cluster_);
  const int64_t a_second = kSpareStepsPerMillisecond * 1000 - 1;
  for (ClassId id = 1; id <= 100; ++id) {
    if (waitlist.MayLook("greedy", id, kByRank))
      waitlist.NoteVainLook("greedy", id, kByRank, {a_second});
    waitlist.Refuse("greedy", {{.serial = id}, id}, {});
  }
  EXPECT_FALSE(waitlist.MayLook("greedy", 100, kByRank));
  EXPECT_TRUE(waitlist.MayLook("other", 101, kByGuarantee));
  waitlist.NoteVainLook("other", 101, kByGuarantee, {a_second});
  waitlist.Refuse("other", {{.serial = 101}, 101}, {});

  waitlist.Hear({.victims = true});
  EXPECT_THAT(waitlist.TakeDue().active, testing::ElementsAre(1, 101));
}

TEST_F(QueueTest, APassOnlyGlancesAtThoseThatTheRoomCannotServe) {
  Lifecycle parts{core_};
  Allocator allocator(core_, parts.tickets, parts.coscheduler, parts.preemptions);
  const auto settle = [&] {
    queue_.waitlist().Hear(cluster_.TakeChanges());
    const int64_t before = core_.clock.steps();
    while (allocator.due()) allocator.Run();
    return core_.clock.steps() - before;
  };
  const std::array<Booking*, 2> running = {&Book(node_, 4), &Book(node_, 4)};
  std::vector<int64_t> steps;
  int added = 0;
  for (const int waiting : {10, 1000}) {
    for (; added < waiting; ++added) {
      Add({"pod" + std::to_string(added),
           "[{label: a, resources: {cpu: 4}, duration: " + std::to_string(1 + added) + "s}]"});
    }
    settle();
    cluster_.Release(*running[steps.size()], now());
    steps.push_back(settle());
    EXPECT_EQ(queue_.tally().ticketed, steps.size());
  }
  EXPECT_LE(steps[1], steps[0] + 990 * kStepsPerNode);
}

TEST_F(QueueTest, TheSafetyNetFindsAndCountsWhatNoEventHasWoken) {
  Lifecycle parts{core_};
  Allocator allocator(core_, parts.tickets, parts.coscheduler, parts.preemptions);
  SafetyNet net(core_, allocator);
  Booking& running = Book(node_, 8);
  const QueuedPod& pod = Add({"pod", request_});
  allocator.Run();
  net.Run();
  cluster_.Release(running, now());  // The queue is not told.
  EXPECT_FALSE(allocator.due());

  EXPECT_EQ(net.next_run(), now() + 5min);
  SetTime(net.next_run());
  net.Run();
  EXPECT_THAT(core_.outbox.Take(),
              testing::ElementsAre(testing::VariantWith<action::MissedWakeup>(testing::_)));
  allocator.Run();
  EXPECT_NE(pod.ticket(), nullptr);
}

}  // namespace
}  // namespace orslot

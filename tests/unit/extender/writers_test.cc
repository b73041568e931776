// The Actuator and the Binder, with their threads, between an Engine and a FakeApiServer.

#include <future>

#include "extender/writes/actuator.h"
#include "extender/writes/binder.h"
#include "tests/unit/extender/stored_pod.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Writers : public StoredPodTest {
 protected:
  Writers() {
    engine_.Start([this](const Action& action, Time now) {
      actuator_.Perform(action, now);
      if (const auto* resume = std::get_if<action::ResumeBinds>(&action))
        binder_.Resume(resume->uids);
    });
    leadership_.Start(std::nullopt, [] {});
    engine_.Ask([](Scheduler& scheduler) {
      scheduler.SetNode(NodeWith("n", 8));
      scheduler.Start();
    });
  }
  ~Writers() override {
    engine_.Stop();
    pool_.reset();
  }

  template <typename Condition>
  static bool Eventually(Condition condition) {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::yield();
    }
    return true;
  }
  void Show(const PodRef& pod) {
    engine_.Ask([read = Read(pod)](Scheduler& scheduler) { scheduler.SetPod(read); });
  }
  void Filter(const PodRef& pod) {
    engine_.Ask([read = Read(pod)](Scheduler& scheduler) {
      scheduler.Filter(read, std::vector<std::string_view>{"n"});
    });
  }
  // Gives the error.
  std::future<std::string> Bind(const PodRef& pod) {
    const auto answer = std::make_shared<std::promise<std::string>>();
    const auto once = std::make_shared<std::once_flag>();
    binder_.Bind({pod, "n", [answer, once](const std::string& error) {
                    std::call_once(*once, [&] { answer->set_value(error); });
                  }});
    return answer->get_future();
  }
  size_t Tickets() {
    return engine_.Ask([](Scheduler& scheduler) { return scheduler.Summary().tickets; });
  }
  int Requests(const std::string& ending) const {
    return std::ranges::count_if(api_.requests(),
                                 [&](const std::string& r) { return r.ends_with(ending); });
  }
  // The first `times` such requests get `fault`.
  void AnswerFirst(int times, const std::string& path_end, FakeApiServer::Fault fault) {
    api_.intercept = [=, this](const HttpRequest& request) {
      const bool hit = request.path.ends_with(path_end) && Requests(path_end) < times;
      return hit ? std::optional(fault) : std::nullopt;
    };
  }

  const Config config_;
  Engine engine_{config_.scheduler};
  Leadership leadership_{nullptr, engine_, config_};
  std::unique_ptr<WorkPool> pool_ = std::make_unique<WorkPool>(2);
  Actuator actuator_{&api_, engine_, leadership_, *pool_, {kGpu}, "orslot-system"};
  Binder binder_{&api_, engine_, leadership_, *pool_, {kGpu}};
};

using ActuatorTest = Writers;

TEST_F(ActuatorTest, TriesAChangeAgainAndTellsTheSchedulerThatItIsDone) {
  AnswerFirst(1, "/pods/pod", {503});
  const PodRef pod = Store("pod", /*gated=*/true);
  Show(pod);
  ASSERT_TRUE(Eventually([&] { return !Read(pod).pending->gated; }));
  pool_->Drain(30s);
  EXPECT_EQ(Bind(pod).get(), "");  // No watch has shown the gate go.
}

TEST_F(ActuatorTest, WritesAConditionUntilItArrivesAndAnEventForANewReason) {
  AnswerFirst(1, "/status", {500});
  const PodRef pod = Store("pod", /*gated=*/true);
  actuator_.Perform(action::Report{pod, WaitReason::kBalance, "poor", Time(), {}, true}, Time());
  EXPECT_TRUE(Eventually([&] { return Read(pod).pending->condition.message == "poor"; }));
  EXPECT_TRUE(Eventually([&] { return Requests("/events") == 1; }));
}

TEST_F(ActuatorTest, WritesNothingOnceItNoLongerLeads) {
  const PodRef pod = Store("pod", /*gated=*/true);
  leadership_.Stop();
  actuator_.Perform(action::Replace{1, pod}, Time());
  actuator_.Perform(action::Wake{pod}, Time());
  pool_->Drain(30s);
  EXPECT_THAT(api_.requests(), testing::IsEmpty());
}

using BinderTest = Writers;

TEST_F(BinderTest, WritesTheGrantOnceHoweverOftenItIsAsked) {
  const PodRef pod = Store("pod", /*gated=*/false);
  Filter(pod);
  EXPECT_EQ(Bind(pod).get(), "");
  EXPECT_EQ(Bind(pod).get(), "");
  EXPECT_EQ(Read(pod).grant.value().shape, "large");
  EXPECT_EQ(Requests("/binding"), 1);
}

TEST_F(BinderTest, ReadsThePodBackWhenTheReplyIsLost) {
  Answer("POST", "/binding", {0, /*takes_effect=*/true});
  const PodRef pod = Store("pod", /*gated=*/false);
  Filter(pod);
  EXPECT_EQ(Bind(pod).get(), "");
}

TEST_F(BinderTest, KeepsTheRoomAfterAnErrorAndGivesItBackAfterARefusal) {
  const PodRef pod = Store("pod", /*gated=*/false);
  api_.intercept = [this](const HttpRequest& request) {
    const FakeApiServer::Fault fault{Requests("/binding") == 0 ? 500 : 403};
    return request.path.ends_with("/binding") ? std::optional(fault) : std::nullopt;
  };
  Filter(pod);
  EXPECT_THAT(Bind(pod).get(), HasSubstr("500"));
  EXPECT_EQ(Tickets(), 1);
  EXPECT_THAT(Bind(pod).get(), HasSubstr("403"));
  EXPECT_EQ(Tickets(), 0);
}

TEST_F(BinderTest, AfterARestartAsksThePodWhetherItIsOurs) {
  const PodRef ours = Store("ours", /*gated=*/false);
  const PodRef other = api_.Create(R"({"metadata": {"namespace": "team", "name": "other"},
                                       "spec": {"containers": [{"name": "main"}]}})")
                           .value();
  EXPECT_EQ(Bind(ours).get() + Bind(other).get(), "");
  EXPECT_TRUE(Read(ours).grant);
  EXPECT_FALSE(Read(other).grant);
  EXPECT_THAT(Bind({"team", "ours", "an older one"}).get(), HasSubstr("replaced"));
}

class GroupBinderTest : public Writers {
 protected:
  GroupBinderTest() {
    for (const char* name : {"w0", "w1"}) {
      PodTemplate member = Template(name);
      member.group = "g";
      member.workers = 2;
      Show(members_.emplace_back(Store(member, /*gated=*/false)));
    }
    Filter(members_[0]);
  }

  std::vector<PodRef> members_;
};

TEST_F(GroupBinderTest, HoldsAMembersBindOpenUntilTheLastHasPassedFilter) {
  std::future<std::string> first = Bind(members_[0]);
  EXPECT_EQ(Tickets(), 2);
  EXPECT_EQ(Requests("/binding"), 0);
  Filter(members_[1]);
  EXPECT_EQ(first.get(), "");
}

TEST_F(GroupBinderTest, KeepsOnlyTheLaterOfTwoOpenBinds) {
  std::future<std::string> earlier = Bind(members_[0]);
  std::future<std::string> later = Bind(members_[0]);
  EXPECT_THAT(earlier.get(), HasSubstr("a later bind"));
  Filter(members_[1]);
  EXPECT_EQ(later.get(), "");
  EXPECT_EQ(Requests("/binding"), 1);
}

}  // namespace
}  // namespace orslot

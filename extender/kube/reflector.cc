#include "extender/kube/reflector.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>
#include <random>
#include <utility>

#include "extender/kube/page.h"
#include "extender/kube/pause.h"
#include "model/text/error.h"

namespace orslot {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kRefusalComesWithin = std::chrono::seconds(2);
constexpr Duration kPageTimeout = std::chrono::seconds(70);  // The server's own limit is 60 s.

// Between half of `time` and all of it, so that clients which failed together come back apart.
Duration Jitter(Duration time) {
  std::random_device random;
  return Duration(std::uniform_int_distribution(time.count() / 2, time.count())(random));
}

// Whether a watch that was refused with this status may succeed later from the same version.
bool IsPassing(int status) {
  return status == 0 || status == 401 || status == 403 || status == 408 || status == 429 ||
         status == 500 || status == 502 || status == 503;
}

}  // namespace

Reflector::Reflector(KubeApi& api, Options options, Callbacks callbacks)
    : api_(api),
      options_(std::move(options)),
      callbacks_(std::move(callbacks)),
      last_news_(Clock::now()),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Duration Reflector::age() const {
  const Clock::time_point last_news = last_news_;
  return std::chrono::floor<Duration>(Clock::now() - last_news);
}

std::string Reflector::trouble() const {
  if (const std::lock_guard lock(mutex_); Clock::now() < failing_until_) return failure_;
  return age() > options_.watch_timeout ? "the API server has not answered" : "";
}

void Reflector::Run(const std::stop_token& stop) {
  Duration backoff = options_.min_backoff;
  Duration absence_pause = options_.max_backoff;
  while (!stop.stop_requested()) {
    const Clock::time_point began = Clock::now();
    const bool listing = version_.empty();
    // A quiet watch gives no sign that it works, but one that is refused soon says so.
    if (!listing) EndFailure(began + kRefusalComesWithin);
    const Step step = listing ? List(stop) : Watch(stop);
    // Only a watch that lasts shows health. A list may succeed each time and its watch fail.
    if (!listing && Clock::now() - began > options_.max_backoff) backoff = options_.min_backoff;
    absence_pause =
        absent_ ? std::min(absence_pause * 2, options_.max_absence_pause) : options_.max_backoff;
    if (absent_) {
      PauseFor(Jitter(absence_pause), stop);
    } else if (step == Step::kFailed) {
      PauseFor(Jitter(backoff), stop);
      backoff = std::min(backoff * 2, options_.max_backoff);
    }
  }
}

Reflector::Step Reflector::List(const std::stop_token& stop) {
  const auto fetch = [this, &stop](const std::string& token) {
    std::string query = fmt::format("limit={}", options_.page_size);
    if (!token.empty()) query += "&continue=" + UrlEscape(token);
    return api_.Call({.path = PathWith(query)}, {.timeout = kPageTimeout, .stop = stop});
  };
  if (!absent_) callbacks_.list_begins();
  path_ = options_.path;
  HttpResponse page = fetch("");
  for (auto other = options_.other_versions.begin();
       page.status == 404 && other != options_.other_versions.end(); ++other) {
    path_ = *other;
    page = fetch("");
  }
  // The core group is always there, so its 404 is a proxy's mistake and no empty cluster.
  if (page.status == 404 && !options_.path.starts_with("/api/")) {
    NoteNews();
    if (!std::exchange(absent_, true)) callbacks_.list_ends();
    return Step::kDone;
  }
  if (!page.ok()) return Fail("list", DescribeFailure(page), stop);
  if (std::exchange(absent_, false)) callbacks_.list_begins();
  try {
    while (page.ok() && !stop.stop_requested()) {
      const std::string token = ContinueToken(page.body);
      std::future<HttpResponse> next;
      if (!token.empty()) next = std::async(std::launch::async, fetch, token);
      const Document document = ParseApiJson(
          std::move(page.body), [this](Value object) { Deliver(Change::kListed, object); });
      const std::string version = document.root()["metadata"]["resourceVersion"].str();
      if (version.empty()) throw InputError("the answer is not a Kubernetes list");
      if (token.empty()) {
        version_ = version;
        NoteNews();
        callbacks_.list_ends();
        return Step::kDone;
      }
      page = next.get();
    }
  } catch (const InputError& error) {
    return Fail("list", error.what(), stop);
  }
  return Fail("list", DescribeFailure(page), stop);
}

Reflector::Step Reflector::Watch(const std::stop_token& stop) {
  // The server ends a healthy watch before our deadline, so a quiet one differs from a dead one.
  // After a silence it is to end at once, which shows that the server is back.
  const Duration wanted =
      age() > options_.watch_timeout ? Duration(0) : Jitter(options_.watch_timeout * 9 / 10);
  const auto lifetime =
      std::max(std::chrono::floor<std::chrono::seconds>(wanted), std::chrono::seconds(1));
  const std::string path = PathWith(
      fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                  lifetime.count(), UrlEscape(version_)));
  const Clock::time_point began = Clock::now();
  std::string fault;
  std::optional<HttpResponse> reported;
  const auto take = [&](std::string event) {
    try {
      reported = Apply(ParseApiJson(std::move(event)).root());
    } catch (const InputError& error) {
      fault = error.what();
    }
    return fault.empty() && !reported && !stop.stop_requested();
  };
  const HttpResponse ended =
      api_.Watch(path, {.timeout = options_.watch_timeout, .stop = stop}, take);
  const HttpResponse& response = reported ? *reported : ended;
  // Any other error in the stream may lie in an event, and would come again.
  const bool resumable =
      reported ? reported->status == 429 : response.ok() || IsPassing(response.status);
  if (!fault.empty() || !resumable) version_.clear();
  if (!response.ok()) fault = DescribeFailure(response);
  if (!fault.empty()) return Fail("watch", fault, stop);
  if (Clock::now() - began < lifetime) return Step::kFailed;  // Cut short; no need to log.
  NoteNews();
  return Step::kDone;
}

// Throws InputError for an event after which only a new list will do.
std::optional<HttpResponse> Reflector::Apply(Value event) {
  const std::string_view type = event["type"].text();
  const Value object = event["object"];
  if (type == "ERROR") {
    return HttpResponse{.status = static_cast<int>(object.Require("code").AsInteger(400, 599)),
                        .body = object["message"].str()};
  }
  const std::string_view version = object["metadata"]["resourceVersion"].text();
  if (version.empty()) throw InputError("an event has no resourceVersion");
  if (type == "ADDED" || type == "MODIFIED") Deliver(Change::kUpdated, object);
  if (type == "DELETED") Deliver(Change::kDeleted, object);
  version_ = version;
  NoteNews();
  return std::nullopt;
}

void Reflector::Deliver(Change change, Value object) const {
  try {
    callbacks_.object(change, object);
  } catch (const InputError& error) {
    spdlog::warn("skipping {} of {}: {}", Quote(object["metadata"]["name"].text()), options_.path,
                 error.what());
  }
}

Reflector::Step Reflector::Fail(std::string_view verb, std::string_view cause,
                                const std::stop_token& stop) {
  if (!stop.stop_requested()) spdlog::warn("{} of {} failed: {}", verb, options_.path, cause);
  const std::lock_guard lock(mutex_);
  failure_ = cause;
  failing_until_ = Clock::time_point::max();
  return Step::kFailed;
}

void Reflector::EndFailure(Clock::time_point at) {
  const std::lock_guard lock(mutex_);
  failing_until_ = std::min(failing_until_, at);
}

std::string Reflector::PathWith(std::string_view query) const {
  const char joint = path_.find('?') == std::string::npos ? '?' : '&';
  return fmt::format("{}{}{}", path_, joint, query);
}

}  // namespace orslot

#include "extender/kube/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <mutex>
#include <optional>
#include <utility>

#include "extender/kube/credentials.h"
#include "extender/kube/pause.h"
#include "model/text/document.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kMaxAttempts = 10;
constexpr Duration kDefaultRetryAfter = std::chrono::seconds(1);
constexpr size_t kMaxEventBytes = size_t{64} << 20;
constexpr size_t kMaxFailureBytes = 1000;

// Hands out turns, `burst` at once and `qps` a second after that, in order of arrival.
class RateLimiter {
 public:
  RateLimiter(double qps, int burst)
      : interval_(static_cast<int64_t>(1e9 / qps)), credit_(interval_ * (burst - 1)) {}

  // The time of the caller's turn. None is taken if it would come after `deadline`.
  std::optional<Clock::time_point> Take(Clock::time_point deadline) {
    const std::lock_guard lock(mutex_);
    const Clock::time_point turn = std::max(next_turn_, Clock::now() - credit_);
    if (turn > deadline) return std::nullopt;
    next_turn_ = turn + interval_;
    return turn;
  }

 private:
  const std::chrono::nanoseconds interval_;
  const std::chrono::nanoseconds credit_;
  std::mutex mutex_;
  Clock::time_point next_turn_ = Clock::time_point::min();
};

// Kubernetes' clients double their pauses, with jitter, so one may return well after the server
// does.
class Outage {
 public:
  void Note(const HttpResponse& response) {
    const std::lock_guard lock(mutex_);
    const Clock::time_point now = Clock::now();
    if (response.status == 0 && response.body.find("Failed to connect") != std::string::npos) {
      began_ = began_.value_or(now);
    } else if (response.status != 0 && began_) {
      const Clock::duration lasted = now - *std::exchange(began_, std::nullopt);
      felt_until_ = now + std::min<Clock::duration>(2s + 3 * lasted, 20s);
    }
  }

  bool is_felt() {
    const std::lock_guard lock(mutex_);
    return began_ || Clock::now() < felt_until_;
  }

 private:
  std::mutex mutex_;
  std::optional<Clock::time_point> began_;
  Clock::time_point felt_until_;
};

// How long to wait before the request is sent again, if it should be.
std::optional<Duration> RetryDelay(const HttpRequest& request, const HttpClient::Result& result) {
  if (result.response.status == 429) return result.retry_after.value_or(kDefaultRetryAfter);
  // A write that timed out inside the server also gets Retry-After, and may have been stored.
  if (result.response.status >= 500 && request.method == "GET") return result.retry_after;
  return std::nullopt;
}

class RemoteApi : public KubeApi {
 public:
  explicit RemoteApi(const ApiOptions& options)
      : credentials_(options), limiter_(options.qps, options.burst) {}

  Home home() override {
    const auto access = credentials_.Current();
    return {access->client->endpoint().url, access->ns};
  }

  bool recovering() override { return outage_.is_felt(); }

  HttpResponse Call(const HttpRequest& request, const CallOptions& options) override {
    return Send(request, options, nullptr);
  }

  HttpResponse Watch(const std::string& path, const CallOptions& options,
                     const EventSink& sink) override {
    std::string event;
    return Send({.path = path}, options, [&](std::string_view bytes) {
      for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
        event += bytes.substr(0, end);
        bytes.remove_prefix(end + 1);
        if (!event.empty() && !sink(std::exchange(event, {}))) return false;
      }
      event += bytes;
      if (event.size() > kMaxEventBytes) throw InputError("a watch event is over 64 MiB");
      return true;
    });
  }

 private:
  HttpResponse Send(const HttpRequest& request, const CallOptions& options,
                    const std::function<bool(std::string_view)>& sink) {
    const Clock::time_point deadline = Clock::now() + options.timeout;
    bool renewed = false;
    for (int attempt = 1;; ++attempt) {
      if (!options.urgent && !AwaitTurn(deadline, options.stop)) {
        return {.status = 429, .body = "not sent: orslot's own limit, api.qps, left it no turn"};
      }
      const auto access = credentials_.Current();
      const Duration left = std::chrono::ceil<Duration>(deadline - Clock::now());
      HttpClient::Result result =
          access->client->Send(request, {.authorization = access->authorization,
                                         .timeout = sink ? options.timeout : left,
                                         .stop = options.stop,
                                         .sink = sink});
      outage_.Note(result.response);
      if (result.response.status == 401 && !std::exchange(renewed, true)) {
        credentials_.Renew(access);
        continue;
      }
      const std::optional<Duration> delay = RetryDelay(request, result);
      if (!delay || attempt >= kMaxAttempts || Clock::now() + *delay >= deadline ||
          !PauseFor(*delay, options.stop)) {
        return std::move(result.response);
      }
    }
  }

  bool AwaitTurn(Clock::time_point deadline, const std::stop_token& stop) {
    const auto turn = limiter_.Take(deadline);
    return turn && (*turn <= Clock::now() || PauseFor(*turn - Clock::now(), stop));
  }

  Credentials credentials_;
  RateLimiter limiter_;
  Outage outage_;
};

}  // namespace

std::unique_ptr<KubeApi> ConnectToKubeApi(const ApiOptions& options) {
  if (!(options.qps > 0) || options.burst < 1) throw InputError("qps and burst must be above 0");
  return std::make_unique<RemoteApi>(options);
}

std::string DescribeFailure(const HttpResponse& response) {
  std::string message = response.body;
  try {
    const Document status = Document::ParseJson(response.body);
    if (const Value text = status.root()["message"]) message = text.str();
  } catch (const InputError&) {
    // Proxies answer in plain text.
  }
  message = Trim(message).substr(0, kMaxFailureBytes);
  const bool readable = IsUtf8(message);
  std::ranges::replace_if(
      message, [readable](unsigned char c) { return c < ' ' || (c > '~' && !readable); }, ' ');
  return response.status == 0 ? message : fmt::format("{}: {}", response.status, message);
}

std::string UrlEscape(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_') {
      escaped += static_cast<char>(c);
    } else {
      escaped += fmt::format("%{:02X}", c);
    }
  }
  return escaped;
}

}  // namespace orslot

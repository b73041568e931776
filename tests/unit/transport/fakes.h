// API servers that fail on cue.

#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <sstream>

#include "extender/kube/api.h"
#include "extender/kube/lease.h"
#include "extender/kube/pause.h"
#include "tests/unit/transport/support.h"

namespace orslot {

// Answers lists and watches from a script, and stalls where that has run out. A watch's events are
// the lines of its body.
class ScriptedApi : public KubeApi {
 public:
  void Expect(std::deque<HttpResponse> script) {
    const std::lock_guard lock(mutex_);
    script_ = std::move(script);
  }
  const Journal<std::string>& paths() const { return paths_; }

  HttpResponse Call(const HttpRequest& request, const CallOptions& options) override {
    std::unique_lock lock(mutex_);
    paths_.Add(request.path);
    if (script_.empty()) {
      lock.unlock();
      PauseFor(options.timeout, options.stop);
      return {.status = 0};
    }
    HttpResponse response = script_.front();
    script_.pop_front();
    return response;
  }

  HttpResponse Watch(const std::string& path, const CallOptions& options,
                     const EventSink& sink) override {
    const HttpResponse response = Call({.path = path}, options);
    std::istringstream lines(response.body);
    for (std::string line; std::getline(lines, line) && sink(line);) continue;
    return {.status = response.status};
  }

 private:
  std::mutex mutex_;
  std::deque<HttpResponse> script_;
  Journal<std::string> paths_;
};

class WatchlessApi : public KubeApi {
  HttpResponse Watch(const std::string&, const CallOptions&, const EventSink&) override {
    return {.status = 405};
  }
};

// Keeps one Lease, and refuses a write that is not based on its latest version.
class LeaseStore : public WatchlessApi {
 public:
  void Delete() {
    const std::lock_guard lock(mutex_);
    lease_ = {};
  }
  int misses() const { return misses_; }

  HttpResponse Call(const HttpRequest& request, const CallOptions& options) override {
    EXPECT_TRUE(options.urgent);
    const std::lock_guard lock(mutex_);
    if (request.method != "GET") {
      Lease written = Lease::Read(Document::ParseJson(request.body).root());
      if (written.version != lease_.version) return {.status = 409};
      lease_ = std::move(written);
      lease_.version = std::to_string(++writes_);
    }
    if (!lease_.version.empty()) return {.body = lease_.Manifest("orslot")};
    ++misses_;
    return {.status = 404};
  }

 private:
  std::mutex mutex_;
  Lease lease_;
  int writes_ = 0;
  std::atomic<int> misses_ = 0;
};

// Holds answers back while frozen, past any timeout, as if the caller's process were paused.
class FreezableApi : public WatchlessApi {
 public:
  explicit FreezableApi(KubeApi& api) : api_(api) {}
  void Freeze(bool frozen) { frozen_ = frozen; }

  HttpResponse Call(const HttpRequest& request, const CallOptions& options) override {
    HttpResponse response = api_.Call(request, options);
    Eventually([this] { return !frozen_; });
    return response;
  }

 private:
  KubeApi& api_;
  std::atomic<bool> frozen_ = false;
};

}  // namespace orslot

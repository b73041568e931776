// Writes Report objects.

#pragma once

#include <string>
#include "extender/kube/api.h"

namespace orslot {

class ReportWriter {
 public:
  ReportWriter(KubeApi& api, const std::stop_token& stop);

  // Both block, and return false if they should be tried again. `kind` is the report's label, and
  // the field that `content`, which is JSON, goes into.
  bool Write(const std::string& ns, const std::string& name, std::string_view kind,
             std::string content, Time now);
  bool Delete(const std::string& ns, const std::string& name);

  // How many writes one of this size counts as.
  static int64_t WeightOf(const std::string& content) { return 1 + (std::ssize(content) >> 16); }

 private:
  bool Send(const HttpRequest& request);

  KubeApi& api_;
  const CallOptions options_;
};

}  // namespace orslot

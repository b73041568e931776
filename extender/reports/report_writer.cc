#include "extender/reports/report_writer.h"

#include "codec/report_object.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"

namespace orslot {

ReportWriter::ReportWriter(KubeApi& api, const std::stop_token& stop)
    : api_(api), options_{.timeout = std::chrono::seconds(10), .stop = stop} {}

bool ReportWriter::Write(const std::string& ns, const std::string& name, std::string_view kind,
                         std::string content, Time now) {
  const JsonObject metadata{{"name", name}, {"labels", JsonObject{{kReportLabel, kind}}}};
  return Send(ApplyRequest(PathOfOurs("reports", ns, name), "Report", metadata,
                           {{"asOf", FormatTime(now)}, {kind, Json::Raw(std::move(content))}}));
}

bool ReportWriter::Delete(const std::string& ns, const std::string& name) {
  return Send({"DELETE", PathOfOurs("reports", ns, name)});
}

bool ReportWriter::Send(const HttpRequest& request) {
  const HttpResponse response = CallAndLog(api_, request, options_);
  return response.ok() || !MayPass(response);
}

}  // namespace orslot

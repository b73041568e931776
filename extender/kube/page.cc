#include "extender/kube/page.h"

#include "model/error.h"

namespace orslot {
namespace {

constexpr size_t kMaxPreambleBytes = 8192;

std::string WithoutDeepValues(std::string_view json) {
  std::string kept;
  size_t depth = 0;
  bool in_string = false;
  bool escaped = false;
  for (const char c : json) {
    const bool opens = !in_string && (c == '{' || c == '[');
    const bool closes = !in_string && (c == '}' || c == ']');
    if (opens && ++depth == kMaxDocumentDepth) kept += "null";
    if (depth < kMaxDocumentDepth) kept += c;
    if (closes && depth > 0) --depth;
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = in_string && c == '\\' && !escaped;
  }
  return kept;
}

}  // namespace

Document ParseApiJson(const std::string& text) {
  try {
    return Document::ParseJson(text);
  } catch (const InputError&) {
    return Document::ParseJson(WithoutDeepValues(text));
  }
}

std::string ContinueToken(const std::string& page) {
  const std::string preamble = page.substr(0, kMaxPreambleBytes);
  const size_t items = preamble.find(R"(,"items":[)");
  const bool metadata_first = items != std::string::npos && preamble.find(R"("metadata":)") < items;
  const Document head = ParseApiJson(metadata_first ? preamble.substr(0, items) + '}' : page);
  return head.root()["metadata"]["continue"].str();
}

}  // namespace orslot

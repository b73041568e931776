// JSON as people write it, with line numbers for their errors.

#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "model/text/document_builder.h"
#include "model/text/text.h"

namespace orslot {
namespace {

using Kind = Value::Kind;

// The recursive parser is half as fast again as the iterative one, and DocumentBuilder bounds its
// depth. The encoding is checked beforehand, which is also faster.
constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag;

// Counts lines up to where a stream has read.
class LineCounter {
 public:
  explicit LineCounter(const rapidjson::MemoryStream& stream)
      : stream_(stream), counted_(stream.begin_) {}

  uint32_t Line() {
    line_ += std::count(counted_, stream_.src_, '\n');
    counted_ = stream_.src_;
    return line_;
  }

 private:
  const rapidjson::MemoryStream& stream_;
  const char* counted_;
  uint32_t line_ = 1;
};

class JsonHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonHandler> {
 public:
  JsonHandler(DocumentBuilder& builder, LineCounter& lines) : builder_(builder), lines_(lines) {}

  bool Null() { return Scalar(Kind::kNull, {}); }
  bool Bool(bool value) { return Scalar(Kind::kBool, value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    return Scalar(Kind::kNumber, Keep(text, size));
  }
  bool String(const char* text, size_t size, bool /*copy*/) {
    return Scalar(Kind::kString, Keep(text, size));
  }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    builder_.Key(Keep(text, size));
    return true;
  }
  bool StartObject() { return Open(Kind::kMap); }
  bool StartArray() { return Open(Kind::kList); }
  bool EndObject(size_t /*members*/) { return Close(); }
  bool EndArray(size_t /*items*/) { return Close(); }

 private:
  std::string_view Keep(const char* text, size_t size) { return builder_.Keep({text, size}); }
  bool Scalar(Kind kind, std::string_view text) {
    builder_.Scalar(kind, text, lines_.Line());
    return true;
  }
  bool Open(Kind kind) {
    builder_.Open(kind, lines_.Line());
    return true;
  }
  bool Close() {
    builder_.Close();
    return true;
  }

  DocumentBuilder& builder_;
  LineCounter& lines_;
};

}  // namespace

std::vector<Document> ParseJsonWithLines(std::string_view text) {
  if (!IsUtf8(text)) return {};
  std::vector<Document> documents;
  rapidjson::MemoryStream stream(text.data(), text.size());
  LineCounter lines(stream);
  while (text.find_first_not_of(" \t\r\n", stream.Tell()) != std::string_view::npos) {
    DocumentBuilder builder;
    JsonHandler handler(builder, lines);
    const rapidjson::ParseResult result =
        rapidjson::Reader().Parse<kFlags | rapidjson::kParseStopWhenDoneFlag>(stream, handler);
    if (result.IsError()) return {};
    documents.push_back(builder.Finish());
  }
  return documents;
}

}  // namespace orslot

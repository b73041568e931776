#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "model/document_builder.h"
#include "model/text.h"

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

class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  Handler(DocumentBuilder& builder, LineCounter* lines) : builder_(builder), lines_(lines) {}

  bool Null() { return Scalar(Kind::kNull, {}); }
  bool Bool(bool value) { return Scalar(Kind::kBool, value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t size, bool copy) {
    return Scalar(Kind::kNumber, View(text, size, copy));
  }
  bool String(const char* text, size_t size, bool copy) {
    return Scalar(Kind::kString, View(text, size, copy));
  }
  bool Key(const char* text, size_t size, bool copy) {
    builder_.Key(View(text, size, copy));
    return true;
  }
  bool StartObject() { return Open(Kind::kMap); }
  bool StartArray() { return Open(Kind::kList); }
  bool EndObject(size_t /*members*/) { return Close(); }
  bool EndArray(size_t /*items*/) { return Close(); }

 private:
  std::string_view View(const char* text, size_t size, bool copy) {
    return copy ? builder_.Keep({text, size}) : std::string_view(text, size);
  }
  uint32_t Line() { return lines_ != nullptr ? lines_->Line() : 0; }
  bool Scalar(Kind kind, std::string_view text) {
    builder_.Scalar(kind, text, Line());
    return true;
  }
  bool Open(Kind kind) {
    builder_.Open(kind, Line());
    return true;
  }
  bool Close() {
    builder_.Close();
    return true;
  }

  DocumentBuilder& builder_;
  LineCounter* lines_;
};

}  // namespace

Document::Document() = default;
Document::Document(Document&&) noexcept = default;
Document& Document::operator=(Document&&) noexcept = default;
Document::~Document() = default;

Value Document::root() const {
  return storage_ && !storage_->cells.empty() ? Value(storage_->cells.data()) : Value();
}

Document Document::ParseJson(std::string text) {
  constexpr size_t kTypicalBytesPerValue = 24;
  if (!IsUtf8(text)) throw InputError("not JSON: it is not valid UTF-8");
  DocumentBuilder builder;
  builder.cells().reserve(text.size() / kTypicalBytesPerValue);
  std::string& kept = builder.Keep(std::move(text));
  rapidjson::InsituStringStream stream(kept.data());
  Handler handler(builder, nullptr);
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<kFlags | rapidjson::kParseInsituFlag>(stream, handler);
  if (result.IsError()) {
    throw InputError(fmt::format("not JSON at byte {}: {}", result.Offset(),
                                 rapidjson::GetParseError_En(result.Code())));
  }
  if (stream.Tell() != kept.size()) throw InputError("not JSON: it contains a NUL byte");
  return builder.Finish();
}

std::vector<Document> ParseJsonWithLines(std::string_view text) {
  if (!IsUtf8(text)) return {};
  std::vector<Document> documents;
  rapidjson::MemoryStream stream(text.data(), text.size());
  LineCounter lines(stream);
  while (text.find_first_not_of(" \t\r\n", stream.Tell()) != std::string_view::npos) {
    DocumentBuilder builder;
    Handler handler(builder, &lines);
    const rapidjson::ParseResult result =
        rapidjson::Reader().Parse<kFlags | rapidjson::kParseStopWhenDoneFlag>(stream, handler);
    if (result.IsError()) return {};
    documents.push_back(builder.Finish());
  }
  return documents;
}

}  // namespace orslot

#include "model/text/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "model/text/document_builder.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

template <typename Number>
Number ReadNumber(Value value, Number min, Number max, std::string_view expected) {
  const std::string text = value.AsString();
  const char* const end = text.data() + text.size();
  Number number{};
  const bool plus = text.starts_with('+') && !text.starts_with("+-");
  auto [stop, error] = std::from_chars(text.data() + (plus ? 1 : 0), end, number);
  // Python and spreadsheets write a whole number so.
  if (std::is_integral_v<Number> && std::string_view(stop, end) == ".0") stop = end;
  if (error != std::errc() || stop != end || !(number >= min && number <= max)) {
    value.Fail(fmt::format("expected {} from {} to {}, not {}", expected, min, max, Quote(text)));
  }
  return number;
}

}  // namespace

Value Value::operator[](std::string_view key) const {
  if (!is_map()) return {};
  for (const Value member : *this) {
    // Most keys of one length differ in their first letter, which saves a call to memcmp.
    const std::string_view own = member.key();
    if (own.size() == key.size() && (key.empty() || own[0] == key[0]) && own == key) return member;
  }
  return {};
}

Value Value::at(size_t index) const {
  for (const Value item : *this) {
    if (index-- == 0) return item;
  }
  return {};
}

size_t Value::size() const {
  size_t count = 0;
  for (Iterator it = begin(); it != end(); ++it) ++count;
  return count;
}

std::string Value::AsString() const {
  if (!*this) Fail("needs a value");
  if (is_map() || is_list()) Fail("expected a single value, not a list or mapping");
  return str();
}

bool Value::AsBool() const {
  const std::string word = AsString();
  if (word == "true" || word == "True" || word == "TRUE") return true;
  if (word == "false" || word == "False" || word == "FALSE") return false;
  Fail("expected true or false, not " + Quote(word));
}

int64_t Value::AsInteger(int64_t min, int64_t max) const {
  return ReadNumber(*this, min, max, "a whole number");
}

double Value::AsNumber(double min, double max) const {
  return ReadNumber(*this, min, max, "a number");
}

Value Value::ExpectList() const {
  if (!is_list()) Fail("expected a list");
  return *this;
}

Value Value::ExpectMap() const {
  if (!is_map()) Fail("expected a mapping");
  std::set<std::string_view> seen;
  for (const Value member : *this) {
    if (!seen.insert(member.key()).second) member.Fail("is given twice");
  }
  return *this;
}

Value Value::ExpectFields(std::initializer_list<std::string_view> known) const {
  for (const Value member : ExpectMap()) {
    if (std::ranges::find(known, member.key()) == known.end()) {
      member.Fail("unknown field" + Suggest(member.key(), known));
    }
  }
  return *this;
}

Value Value::Require(std::string_view key) const {
  const Value member = (*this)[key];
  if (!member) Fail(fmt::format("\"{}\" is missing", key));
  return member;
}

void Value::Fail(std::string_view cause) const {
  std::string where = Path();
  if (!where.empty()) where += ": ";
  if (cell_ != nullptr && cell_->line > 0) where = fmt::format("line {}: {}", cell_->line, where);
  throw InputError(where + std::string(cause));
}

std::string Value::Path() const {
  if (cell_ == nullptr || cell_->parent == 0) return "";
  const Value parent(cell_ - cell_->parent);
  const std::string path = parent.Path();
  if (parent.is_list()) {
    size_t index = 0;
    for (Iterator it = parent.begin(); it != Iterator(cell_); ++it) ++index;
    return fmt::format("{}[{}]", path, index);
  }
  const std::string quoted = Quote(key());
  const bool plain = !key().empty() && quoted.size() == key().size() + 2;
  return fmt::format("{}{}{}", path, path.empty() ? "" : ".", plain ? key() : quoted);
}

Document::Document() = default;
Document::Document(Document&&) noexcept = default;
Document& Document::operator=(Document&&) noexcept = default;
Document::~Document() = default;

Document Document::ParseJson(std::string text) { return ScanJson(std::move(text)); }

Document Document::SkimJson(std::string text, std::span<const std::string_view> unread,
                            const std::function<void(Value)>& visit) {
  return ScanJson(std::move(text), unread, visit);
}

std::vector<Document> Document::ParseAll(std::string_view text) {
  const std::string utf8 = ToUtf8(text);
  if (std::vector<Document> json = ParseJsonWithLines(utf8); !json.empty()) return json;
  return ParseYamlWithLines(utf8);
}

Document Document::Parse(std::string_view text) {
  std::vector<Document> documents = ParseAll(text);
  if (documents.size() > 1) documents[1].root().Fail("expected one document, but a second begins");
  return documents.empty() ? Document() : std::move(documents[0]);
}

Value Document::root() const {
  return storage_ && !storage_->cells.empty() ? Value(storage_->cells.data()) : Value();
}

}  // namespace orslot

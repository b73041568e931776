#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "model/text/document_builder.h"
#include "model/text/text.h"

namespace orslot {
namespace {

using Kind = Value::Kind;

constexpr size_t kMaxAliasedValues = 100'000;
constexpr size_t kBytesPerValue = 32;  // A long text counts as several.

uint32_t LineOf(const YAML::Mark& mark) { return mark.line + 1; }

[[noreturn]] void FailAt(const YAML::Mark& mark, std::string_view cause) {
  throw InputError(fmt::format("line {}: {}", LineOf(mark), cause));
}

// Only what JSON would take for a number is one here, so that every Value can be written as JSON.
bool IsJsonNumber(std::string_view text) {
  const auto skip = [&](std::string_view any) {
    const bool found = !text.empty() && any.find(text[0]) != std::string_view::npos;
    if (found) text.remove_prefix(1);
    return found;
  };
  skip("-");
  const std::string_view whole = TakeDigits(text);
  if (whole.empty() || (whole.size() > 1 && whole[0] == '0')) return false;
  if (skip(".") && TakeDigits(text).empty()) return false;
  if (skip("eE")) {
    skip("+-");
    if (TakeDigits(text).empty()) return false;
  }
  return text.empty();
}

// Builds from events, not from YAML::Node, so that limits apply before anything is expanded.
class YamlHandler : public YAML::EventHandler {
 public:
  explicit YamlHandler(size_t& aliased_values) : aliased_values_(aliased_values) {}

  Document Finish() { return builder_.Finish(); }
  int start() const { return start_; }

  void OnDocumentStart(const YAML::Mark& mark) override { start_ = mark.pos; }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (TakeAsKey(mark, "null")) return;
    builder_.Scalar(Kind::kNull, {}, BeginValue(mark));
    Remember(anchor, builder_.cells().size() - 1);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!IsUtf8(text)) FailAt(mark, "the text is not valid UTF-8");
    if (TakeAsKey(mark, text)) return;
    Kind kind = Kind::kString;
    if (tag == "?" && IsJsonNumber(text)) kind = Kind::kNumber;
    if (tag == "?" && (text == "true" || text == "false")) kind = Kind::kBool;
    builder_.Scalar(kind, builder_.Keep(text), BeginValue(mark));
    Remember(anchor, builder_.cells().size() - 1);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) FailAt(mark, "an alias cannot refer to a key, or to itself");
    BeginValue(mark);
    const std::vector<Value::Cell>& original = found->second;
    for (const Value::Cell& cell : original) {
      aliased_values_ += 1 + (cell.key.size() + cell.text.size()) / kBytesPerValue;
    }
    if (aliased_values_ > kMaxAliasedValues) {
      FailAt(mark, fmt::format("aliases expand past the limit of {} values", kMaxAliasedValues));
    }
    Copy(Value(original.data()), LineOf(mark));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override {
    if (levels_.back().merge_line > 0) Merge(levels_.back());
    Close();
  }

 private:
  struct Level {
    size_t cell = 0;
    bool is_map = false;
    YAML::anchor_t anchor = YAML::NullAnchor;
    uint32_t key_line = 0;  // Of the key that awaits its value; 0 if a key comes next.
    uint32_t merge_line = 0;
  };

  bool TakeAsKey(const YAML::Mark& mark, const std::string& text) {
    if (levels_.empty() || !levels_.back().is_map || levels_.back().key_line > 0) return false;
    levels_.back().key_line = LineOf(mark);
    if (text == "<<") levels_.back().merge_line = LineOf(mark);
    builder_.Key(builder_.Keep(text));
    return true;
  }

  // Returns the line at which a reader would look for the value.
  uint32_t BeginValue(const YAML::Mark& mark) {
    if (levels_.empty() || !levels_.back().is_map) return LineOf(mark);
    if (levels_.back().key_line == 0) FailAt(mark, "a key must be plain text");
    return std::exchange(levels_.back().key_line, 0);
  }

  void Open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    builder_.Open(kind, BeginValue(mark));
    levels_.push_back({builder_.cells().size() - 1, kind == Kind::kMap, anchor});
  }

  void Close() {
    builder_.Close();
    Remember(levels_.back().anchor, levels_.back().cell);
    levels_.pop_back();
  }

  // Keeps a copy of the value that has just ended, since a merge may move the original.
  void Remember(YAML::anchor_t anchor, size_t cell) {
    if (anchor == YAML::NullAnchor) return;
    const std::vector<Value::Cell>& cells = builder_.cells();
    anchors_[anchor].assign(cells.begin() + static_cast<ptrdiff_t>(cell), cells.end());
  }

  void Copy(Value value, uint32_t line) {
    if (!value.is_map() && !value.is_list()) {
      builder_.Scalar(value.kind(), value.text(), line);
      return;
    }
    builder_.Open(value.kind(), line);
    for (const Value child : value) {
      builder_.Key(child.key());
      Copy(child, line);
    }
    builder_.Close();
  }

  // Rewrites the open mapping with its `<<` entries spread out. Its own keys win.
  void Merge(const Level& level) {
    std::vector<Value::Cell>& cells = builder_.cells();
    std::vector<Value::Cell> written(cells.begin() + static_cast<ptrdiff_t>(level.cell),
                                     cells.end());
    written[0].extent = static_cast<uint32_t>(written.size());
    cells.resize(level.cell + 1);

    std::set<std::string_view> keys = {"<<"};
    const auto spread = [&](Value mapping) {
      if (!mapping.is_map()) {
        throw InputError(fmt::format("line {}: << takes mappings", level.merge_line));
      }
      for (const Value member : mapping) {
        if (!keys.insert(member.key()).second) continue;
        builder_.Key(member.key());
        Copy(member, level.merge_line);
      }
    };
    written[0].parent = 0;
    const Value own = Value(written.data()).ExpectMap();
    spread(own);
    if (own["<<"].is_list()) {
      for (const Value mapping : own["<<"]) spread(mapping);
    } else {
      spread(own["<<"]);
    }
  }

  DocumentBuilder builder_;
  std::vector<Level> levels_;
  std::map<YAML::anchor_t, std::vector<Value::Cell>> anchors_;
  size_t& aliased_values_;
  int start_ = 0;
};

// What pasting and editing often leave behind, looked for from the line before the error.
std::string LikelyCause(std::string_view text, const YAML::Mark& mark) {
  // YAML reads such a line as text, so the error can come much later.
  if (text.starts_with("//") || text.find("\n//") != text.npos || text.find("  //") != text.npos)
    return "; a comment begins with #, not //";
  std::string near = "\n";
  for (int line = 0; line <= mark.line && !text.empty(); ++line) {
    const std::string_view content = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    if (line + 1 >= mark.line) near += content;
    text.remove_prefix(content.size());
  }
  const auto has = [&](std::string_view part) { return near.find(part) != std::string::npos; };
  if (has("\n```")) return "; remove the ``` around it";
  if (has("\u00A0")) return "; it has a no-break space where a space belongs";
  if (has("\n\t") || has(" \t")) return "; indent with spaces, not tabs";
  return "";
}

// yaml-cpp keeps a token for each open bracket before it reports the first. Quoted ones count here
// too, so this takes far more than any text has.
void CheckBrackets(std::string_view text) {
  constexpr size_t kMostOpen = 100'000;
  size_t open = 0;
  for (const char c : text) {
    if ((c == '[' || c == '{') && ++open > kMostOpen) CheckDepth(open);
    if ((c == ']' || c == '}') && open > 0) --open;
  }
}

std::vector<Document> ParseYaml(const std::string& text) {
  CheckBrackets(text);
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  std::vector<Document> documents;
  size_t aliased_values = 0;
  for (int last_start = -1;;) {
    YamlHandler handler(aliased_values);
    if (!parser.HandleNextDocument(handler)) return documents;
    // yaml-cpp yields empty documents for ever at a token that it cannot use, such as a comma.
    if (std::exchange(last_start, handler.start()) == handler.start()) {
      const auto line = std::count(text.begin(), text.begin() + last_start, '\n') + 1;
      throw InputError(fmt::format("line {}: not YAML or JSON: unexpected text", line));
    }
    if (Document document = handler.Finish(); document.root()) {
      documents.push_back(std::move(document));
    }
  }
}

}  // namespace

std::vector<Document> ParseYamlWithLines(const std::string& text) {
  try {
    return ParseYaml(text);
  } catch (const YAML::Exception& error) {
    FailAt(error.mark, "not YAML or JSON: " + Quote(error.msg) + LikelyCause(text, error.mark));
  }
}

}  // namespace orslot

#include "cli/match/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "codec/fields.h"
#include "model/text/json.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr size_t kMostRows = 40;
constexpr size_t kMostBranches = 8;

class Style {
 public:
  explicit Style(bool colour) : colour_(colour) {}

  std::string Bold(std::string_view text) const { return Paint("1", text); }
  std::string Faint(std::string_view text) const { return Paint("2", text); }
  std::string Good(std::string_view text) const { return Paint("32", text); }
  std::string Bad(std::string_view text) const { return Paint("31", text); }

 private:
  std::string Paint(std::string_view code, std::string_view text) const {
    return colour_ ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
  }

  bool colour_;
};

using Row = std::vector<std::string>;

// The first row is the heading. Only the last column may be coloured.
std::string FormatTable(const std::vector<Row>& rows, const Style& style) {
  std::vector<size_t> widths(rows[0].size() - 1);
  for (const Row& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    line += row.back();
    text += (text.empty() ? style.Bold(line) : line) + '\n';
  }
  return text;
}

std::string Listed(const Resources& resources) {
  return resources.empty() ? "nothing" : Printable(resources.ToString());
}

std::vector<int> SocketsOf(const Trial::Match& match, const NodesView& cluster) {
  std::vector<int> sockets;
  if (cluster.loads[cluster.nodes[match.node].load].room.sockets.size() == 1) return sockets;
  for (const auto& share : match.ticket.footprint.sockets) sockets.push_back(share.socket);
  return sockets;
}

std::vector<int> CardsOf(const Trial::Match& match) {
  std::vector<int> cards;
  for (const auto& share : match.ticket.footprint.cards) cards.push_back(share.card);
  return cards;
}

std::string Where(const Trial::Match& match, const NodesView& cluster) {
  std::string where = Printable(match.ticket.node);
  const auto add = [&](std::string_view noun, const std::vector<int>& numbers) {
    if (numbers.empty()) return;
    where += fmt::format(" {}{} {}", noun, numbers.size() > 1 ? "s" : "", fmt::join(numbers, ","));
  };
  add("socket", SocketsOf(match, cluster));
  add("card", CardsOf(match));
  const bool whole =
      match.ticket.footprint.whole_node ||
      std::ranges::any_of(match.ticket.footprint.sockets, &Footprint::SocketShare::whole);
  return whole ? where + " (whole)" : where;
}

std::string MatchTable(const Trial& trial, const Style& style) {
  std::vector<Row> rows = {{"POD", "SHAPE", "WHERE", "GETS"}};
  const size_t shown = std::min(trial.matches.size(), kMostRows);
  for (size_t i = 0; i < shown; ++i) {
    const Trial::Match& match = trial.matches[i];
    rows.push_back({std::to_string(i + 1), match.ticket.shape, Where(match, trial.cluster),
                    Listed(match.ticket.container)});
  }
  std::string text = FormatTable(rows, style);
  if (shown < trial.matches.size()) {
    text += fmt::format("and {} more, which -o json lists\n", trial.matches.size() - shown);
  }
  return text;
}

std::string Summary(const Trial& trial, const Style& style) {
  if (trial.matches.empty()) return style.Bad("No match: ") + Printable(trial.refusal) + '\n';
  std::map<std::string, int> by_shape;
  for (const Trial::Match& match : trial.matches) ++by_shape[match.ticket.shape];
  std::vector<std::string> parts;
  for (const auto& [shape, pods] : by_shape) parts.push_back(fmt::format("{} as {}", pods, shape));
  const size_t pods = trial.matches.size();
  std::string text = style.Good(fmt::format("Placed {} pod{}", pods, pods == 1 ? "" : "s")) +
                     fmt::format(": {}\n", fmt::join(parts, "; "));
  if (!trial.refusal.empty()) text += style.Bad("No more fit: ") + Printable(trial.refusal) + '\n';
  return text;
}

// "cpu 10/18, memory 48Gi/64Gi"
std::string FreeOfAll(const Resources& free, const Resources& all) {
  const auto amount = [](const std::string& name, Amount n) {
    if (!IsCountedInBytes(name)) return fmt::format("{}", ToUnits(name, n));
    constexpr double kGi = 1 << 30;
    return n < kGi ? FormatAmount(name, n) : fmt::format("{:.6g}Gi", std::floor(n / kGi * 10) / 10);
  };
  std::vector<std::string> parts;
  for (const auto& [name, total] : all) {
    if (name == kPods || total == 0) continue;
    parts.push_back(
        fmt::format("{} {}/{}", Printable(name), amount(name, free[name]), amount(name, total)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

// The graph, with equal nodes folded into one and the branches that got a pod first.
class Tree {
 public:
  Tree(const Trial& trial, const Style& style) : cluster_(trial.cluster), style_(style) {
    for (const Trial::Match& match : trial.matches) chosen_.insert(match.node);
  }

  std::string Draw() const {
    std::vector<size_t> nodes(cluster_.nodes.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    std::ranges::sort(nodes, {}, [&](size_t id) { return std::pair(!chosen_.contains(id), id); });
    std::string text;
    Draw({"cluster", Totals(nodes), Domains(nodes, &NodesView::Node::zone)}, "", text);
    return text;
  }

 private:
  struct Branch {
    std::string name;
    std::string detail;
    std::vector<Branch> children;
  };

  void Draw(const Branch& branch, const std::string& indent, std::string& text) const {
    text += branch.name + (branch.detail.empty() ? "" : "  " + style_.Faint(branch.detail)) + '\n';
    for (const Branch& child : branch.children) {
      const bool last = &child == &branch.children.back();
      text += indent + (last ? "└─ " : "├─ ");
      Draw(child, indent + (last ? "   " : "│  "), text);
    }
  }

  // Groups `nodes` by `key`, in the order of their first members, and draws the first few groups.
  template <typename Key, typename MakeBranch>
  static std::vector<Branch> Fold(const std::vector<size_t>& nodes, Key key, MakeBranch make) {
    std::map<decltype(key(size_t())), size_t> places;
    std::vector<std::vector<size_t>> groups;
    for (const size_t id : nodes) {
      const auto [place, fresh] = places.try_emplace(key(id), groups.size());
      if (fresh) groups.emplace_back();
      groups[place->second].push_back(id);
    }
    std::vector<Branch> branches;
    size_t hidden = nodes.size();
    for (size_t i = 0; i < std::min(groups.size(), kMostBranches); ++i) {
      branches.push_back(make(groups[i]));
      hidden -= groups[i].size();
    }
    if (hidden > 0) branches.push_back({fmt::format("and {} more", Nodes(hidden))});
    return branches;
  }

  static std::string Nodes(size_t count) {
    return fmt::format("{} node{}", count, count == 1 ? "" : "s");
  }

  // Zones or racks. A level that no node names is left out.
  std::vector<Branch> Domains(const std::vector<size_t>& nodes,
                              std::string NodesView::Node::*level) const {
    const bool zones = level == &NodesView::Node::zone;
    const auto name = [&](size_t id) { return cluster_.nodes[id].*level; };
    const auto below = [&](const std::vector<size_t>& members) {
      return zones ? Domains(members, &NodesView::Node::rack) : NodeBranches(members);
    };
    if (std::ranges::all_of(nodes, [&](size_t id) { return name(id).empty(); }))
      return below(nodes);
    return Fold(nodes, name, [&](const std::vector<size_t>& members) {
      const std::string noun = zones ? "zone" : "rack";
      const std::string own = name(members[0]);
      return Branch{own.empty() ? "no " + noun : noun + " " + Printable(own), Totals(members),
                    below(members)};
    });
  }

  std::vector<Branch> NodeBranches(const std::vector<size_t>& nodes) const {
    const auto likeness = [&](size_t id) {
      return std::tuple(cluster_.nodes[id].load, chosen_.contains(id), cluster_.nodes[id].taints);
    };
    return Fold(nodes, likeness, [&](const std::vector<size_t>& alike) {
      const size_t id = alike[0];
      const Room& room = LoadOf(id).room;
      const Room& empty = *LoadOf(id).empty;
      Branch node{Printable(cluster_.nodes[id].name), FreeOfAll(room.free, empty.free)};
      if (chosen_.contains(id)) node.name = style_.Good(node.name);
      if (alike.size() > 1) node.name += fmt::format(" and {} like it", alike.size() - 1);
      for (const std::string& taint : cluster_.nodes[id].taints) {
        node.detail += ", tainted " + Printable(taint);
      }
      for (int s = 0; s < std::ssize(room.sockets); ++s) {
        Branch socket{fmt::format("socket {}", s),
                      FreeOfAll(room.sockets[s].free, empty.sockets[s].free), Cards(room, s)};
        if (room.sockets.size() == 1) return Branch{node.name, node.detail, socket.children};
        node.children.push_back(std::move(socket));
      }
      return node;
    });
  }

  static std::vector<Branch> Cards(const Room& room, int socket) {
    std::vector<Branch> cards;
    for (size_t c = 0; c < room.cards.size(); ++c) {
      if (room.cards[c].socket != socket) continue;
      cards.push_back({fmt::format("card {}", c),
                       fmt::format("{}/1", static_cast<double>(room.cards[c].free) / kUnit)});
    }
    return cards;
  }

  std::string Totals(const std::vector<size_t>& nodes) const {
    Resources free;
    Resources all;
    const auto add = [](const Resources& part, Resources& sum) {
      for (const auto& [name, amount] : part) {
        sum.Set(name, std::min(sum[name], INT64_MAX - amount) + amount);
      }
    };
    for (const size_t id : nodes) {
      add(LoadOf(id).room.free, free);
      add(LoadOf(id).empty->free, all);
    }
    return Nodes(nodes.size()) + ": " + FreeOfAll(free, all);
  }

  const NodesView::Load& LoadOf(size_t node) const {
    return cluster_.loads[cluster_.nodes[node].load];
  }

  const NodesView& cluster_;
  const Style& style_;
  std::set<size_t> chosen_;
};

}  // namespace

std::string TrialAsText(const Trial& trial, bool colour) {
  const Style style(colour);
  std::vector<Row> shapes = {{"SHAPE", "NEEDS", "NOW"}};
  for (const Diagnosis::Verdict& verdict : trial.verdicts) {
    const std::string words = Printable(verdict.words);
    shapes.push_back({verdict.shape, Listed(verdict.container),
                      verdict.fits ? style.Good(words) : style.Bad(words)});
  }
  std::string text = FormatTable(shapes, style) + '\n';
  if (!trial.matches.empty()) text += MatchTable(trial, style) + '\n';
  text += style.Bold(trial.matches.empty() ? "FREE/ALL" : "FREE/ALL AFTERWARDS") + '\n';
  return text + Tree(trial, style).Draw() + '\n' + Summary(trial, style);
}

std::string TrialAsJson(const Trial& trial) {
  JsonArray matches;
  for (const Trial::Match& match : trial.matches) {
    JsonObject entry{{"shape", match.ticket.shape},
                     {"node", match.ticket.node},
                     {"resources", ToJson(match.ticket.container)}};
    if (const std::vector<int> sockets = SocketsOf(match, trial.cluster); !sockets.empty()) {
      entry.Add("sockets", JsonArray::Of(sockets));
    }
    if (!match.ticket.footprint.cards.empty()) entry.Add("cards", JsonArray::Of(CardsOf(match)));
    matches.Add(entry);
  }
  const Json refusal = trial.refusal.empty() ? Json() : Json(trial.refusal);
  return JsonObject{{"matches", matches}, {"refusal", refusal}}.text() + '\n';
}

}  // namespace orslot

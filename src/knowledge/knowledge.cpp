#include "knowledge/knowledge.h"

#include <algorithm>

#include "knowledge/index.h"
#include "knowledge/query.h"
#include "knowledge/vocabulary.h"
#include "support/error.h"

namespace ok::kb {
namespace {

constexpr size_t kMostSteps = 8;
constexpr size_t kStepTextBytes = 500;

// A condition on the table `entries`, with its bound values.
struct Condition {
  std::string sql = "1";
  SqlRow values;

  Condition& with_one_of(const std::string& facet, const Strings& labels) {
    if (labels.empty()) return *this;
    sql += " AND (" + joined(Strings(labels.size(), "instr(entries.labels, ?)"), " OR ") + ")";
    for (const std::string& label : labels) values.emplace_back(" " + facet + "=" + label + " ");
    return *this;
  }
};

Strings or_any(Strings labels) {
  if (!labels.empty()) labels.emplace_back("any");
  return labels;
}

Condition condition_for(const Filters& filters) {
  Condition condition;
  if (filters.added_only) condition = {"instr(id, ?) = 1", {std::string(kTeamPrefix)}};
  return condition
      .with_one_of("architecture", or_any(labels_for(Facet::Architecture, filters.architectures)))
      .with_one_of("language", or_any(labels_for(Facet::Language, filters.languages)))
      .with_one_of("bottleneck", labels_for(Facet::Bottleneck, filters.bottlenecks))
      .with_one_of("source", labels_for(Facet::SourceKind, filters.source_kinds))
      .with_one_of("type", labels_for(Facet::Type, filters.types))
      .with_one_of("confidence", labels_for(Facet::Confidence, filters.confidences));
}

Entry entry_in(const SqlRow& row) {
  return parse_entry(std::get<std::string>(row.at(0)), std::get<std::string>(row.at(1)));
}

std::vector<Hit> ranked(Database& index, std::string_view text, Condition condition, size_t limit) {
  const std::string expression = match_expression(text);
  if (expression.empty()) return {};
  // The inner query leaves the texts, which may be long, out of the sort.
  const std::string statement =
      "SELECT id, text, score FROM entries JOIN (SELECT entries.rowid AS place, " +
      std::string(kScore) +
      " AS score FROM words CROSS JOIN entries ON entries.rowid = words.rowid WHERE " +
      condition.sql +
      " AND words MATCH ? ORDER BY score DESC, id LIMIT ?) ON entries.rowid = place "
      "ORDER BY score DESC, id";
  condition.values.emplace_back(expression);
  condition.values.emplace_back(static_cast<int64_t>(limit));
  std::vector<Hit> hits;
  for (const SqlRow& row : index.run(statement.c_str(), condition.values)) {
    hits.push_back({entry_in(row), std::get<double>(row.at(2))});
  }
  return hits;
}

void check_length(std::string_view text) {
  if (text.size() <= kLongestQueryBytes) return;
  throw InputError("the query has " + std::to_string(text.size()) + " bytes, and the limit is " +
                   std::to_string(kLongestQueryBytes) + ". Keep the words that matter.");
}

}  // namespace

KnowledgeBase::KnowledgeBase(const Path& home) : index_(open_index(home)) {}
KnowledgeBase::~KnowledgeBase() = default;

std::vector<Hit> KnowledgeBase::search(std::string_view text, const Filters& filters,
                                       size_t limit) const {
  check_length(text);
  return ranked(*index_, text, condition_for(filters), limit);
}

std::vector<Hit> KnowledgeBase::search(const Findings& findings, std::string_view text,
                                       const Filters& filters, size_t limit) const {
  check_length(text);
  const Condition filtered = condition_for(filters);
  // The label is among the words, so every entry that has it matches.
  const auto query = [text](const std::string& label, const std::string& words) {
    return label + " " + abridged(words, kStepTextBytes) + " " + std::string(text);
  };

  Strings steps;
  std::vector<std::vector<Hit>> by_step;
  for (const auto& [id, words] : findings.steps) {
    if (contains(steps, id) || steps.size() == kMostSteps) continue;
    steps.push_back(id);
    auto hits =
        ranked(*index_, query(id, words), Condition(filtered).with_one_of("step", {id}), limit);
    if (hits.empty()) hits = ranked(*index_, query(id, words), filtered, 1);
    for (Hit& hit : hits) hit.step = id;
    by_step.push_back(std::move(hits));
  }

  std::vector<Hit> chosen;
  const auto choose = [&chosen, limit](const Hit& hit) {
    const auto same = [&hit](const Hit& other) { return other.entry.id == hit.entry.id; };
    if (chosen.size() < limit && std::ranges::none_of(chosen, same)) chosen.push_back(hit);
  };
  size_t deepest = 0;
  for (const auto& hits : by_step) deepest = std::max(deepest, hits.size());
  for (size_t rank = 0; rank < deepest; ++rank) {
    for (const auto& hits : by_step) {
      if (rank < hits.size()) choose(hits[rank]);
    }
  }
  const auto bottleneck = find_label(Facet::Bottleneck, findings.bottleneck);
  if (chosen.size() < limit && bottleneck) {
    const Condition labelled = Condition(filtered).with_one_of("bottleneck", {*bottleneck});
    // Without a step, the summary says only that no fault was found.
    const std::string words = query(*bottleneck, steps.empty() ? "bound" : findings.summary);
    for (const Hit& hit : ranked(*index_, words, labelled, limit)) {
      choose(hit);
    }
  }
  return chosen.empty() ? ranked(*index_, text, filtered, limit) : chosen;
}

std::optional<Entry> KnowledgeBase::find(const std::string& id) const {
  const auto rows = index_->run("SELECT id, text FROM entries WHERE id = ?", {id});
  if (rows.empty()) return std::nullopt;
  return entry_in(rows.front());
}

std::vector<Entry> KnowledgeBase::list(const Filters& filters) const {
  const Condition condition = condition_for(filters);
  const std::string statement =
      "SELECT id, text FROM entries WHERE " + condition.sql + " ORDER BY id";
  std::vector<Entry> entries;
  for (const SqlRow& row : index_->run(statement.c_str(), condition.values)) {
    entries.push_back(entry_in(row));
  }
  return entries;
}

}  // namespace ok::kb

#include "store/reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/error.h"

namespace ok {
namespace {

constexpr int64_t kMostNotes = 200;

constexpr const char* kRuns = R"(
  SELECT json_group_array(json_object(
    'id', id, 'command', command, 'reference', reference, 'started_at', started_at,
    'status', iif(id IN (SELECT value FROM json_each(?3)), 'killed', status),
    'gpu', settings ->> 'gpu', 'timed', settings -> 'timed',
    'model', nullif(settings ->> '$.models.model', 'none'),
    'speedup', result -> 'speedup', 'speedup_vs_compile', result -> 'speedup_vs_compile',
    'correct', result -> 'correct',
    'experiments', (SELECT count(*) FROM experiments WHERE run = runs.id),
    'model_calls', (SELECT count(*) FROM model_calls WHERE run = runs.id),
    'cost_usd', (SELECT iif(count(*) = count(cost_usd), total(cost_usd), NULL)
                 FROM model_calls WHERE run = runs.id),
    'gpu_dollars', (SELECT value + 0 FROM search_state
                    WHERE run = runs.id AND kind = 'fact' AND name = 'gpu_dollars')))
  FROM (SELECT * FROM runs WHERE ?2 IS NULL OR id = ?2 ORDER BY id DESC LIMIT ?1) AS runs)";

// Where a run has no facts, its result or its first verdict stands in for them. Here and below, a
// patch of an empty object leaves out every field that is null.
constexpr const char* kFacts = R"(
  WITH facts AS (SELECT name, value FROM search_state WHERE run = ?1 AND kind = 'fact'),
    first AS (SELECT details FROM experiments WHERE run = ?1 AND number = 1),
    verdicts AS (SELECT result AS verdict FROM runs WHERE id = ?1
                 UNION ALL SELECT details -> 'verdict' FROM first),
    sitting AS (SELECT id, at FROM events WHERE run = ?1 AND kind = 'progress'
                AND text GLOB 'Run [0-9]* has begun.' ORDER BY id DESC LIMIT 1)
  SELECT json_patch(json_patch('{}', ?2 -> 0), json_object(
    'backend', coalesce(settings ->> '$.models.backend',
                        (SELECT 'cuda' FROM first WHERE details ->> 'spec' != ''), 'auto'),
    'seconds', max(coalesce((SELECT value + 0 FROM facts WHERE name = 'seconds'), 0),
      unixepoch(coalesce(finished_at, iif(?2 ->> '$[0].status' = 'running', 'now', started_at)))
        - unixepoch(coalesce((SELECT at FROM sitting), started_at))),
    'paused', json(iif(?2 ->> '$[0].status' = 'running' AND (
      SELECT text ->> 'kind' FROM events WHERE run = ?1 AND kind = 'steering'
        AND id > coalesce((SELECT id FROM sitting), 0) AND text ->> 'kind' IN ('pause', 'resume')
      ORDER BY id DESC LIMIT 1) = 'pause', 'true', 'false')),
    'eager_ms', coalesce(
      (SELECT value ->> 'eager_ms' FROM facts WHERE name = 'baselines'), result ->> 't_ref_ms'),
    'compile_ms', coalesce(
      (SELECT value ->> 'compile_ms' FROM facts WHERE name = 'baselines'),
      result ->> 't_compile_ms'),
    'roofline', json(coalesce(
      (SELECT value FROM facts WHERE name = 'roofline'),
      (SELECT json_object('t_min_ms', verdict -> 't_min_ms', 'bound', verdict -> 'bound',
                          'flops', verdict -> 'flops', 'bytes', verdict -> 'bytes')
       FROM verdicts WHERE verdict ->> 't_min_ms' > 0))),
    'peaks', json((SELECT value FROM facts WHERE name = 'peaks')),
    'budget', json((SELECT value FROM facts WHERE name = 'budget')),
    'result', json(result)))
  FROM runs WHERE id = ?1)";

// A timed round of the compiler is not checked, and so is neither kept nor discarded.
// The details are long, so they are read only where there is no time.
#define OUTCOME                                                                          \
  "CASE WHEN kept THEN 'keep' WHEN correct = 0 THEN 'failed' "                           \
  "WHEN time_ms IS NULL THEN iif(details ->> 'stage' = 'runtime', 'failed', 'untimed') " \
  "WHEN correct IS NULL THEN 'trial' ELSE 'discard' END"

constexpr const char* kRows = R"(
  SELECT json_group_array(json_array(number, parent, intent, time_ms, outcome, change))
  FROM (SELECT number, parent, intent, time_ms, )" OUTCOME R"( AS outcome, change
        FROM experiments WHERE run = ? AND number > ? ORDER BY number))";

// The shortest kernels get no counters. The bytes are null if those take over a tenth of the time.
constexpr const char* kTraffic = R"(
  SELECT json_group_array(json_array(number, (
    SELECT iif(total(ms) FILTER (WHERE bytes IS NULL) <= total(ms) / 10, sum(bytes), NULL) FROM (
      SELECT ((value ->> '$.counters.dram_read_bytes') + (value ->> '$.counters.dram_write_bytes'))
             * (value ->> '$.launches.count') AS bytes, value ->> '$.launches.total_ms' AS ms
      FROM json_each(profile, '$.kernels') WHERE value ->> '$.launches.blocks' > 0))))
  FROM experiments WHERE run = ? AND instr(profile, 'dram_read_bytes'))";

constexpr const char* kStates = R"(
  SELECT json_group_array(json(value))
  FROM (SELECT value FROM search_state WHERE run = ? AND kind = ? ORDER BY id))";

// The run's story. Of the compiler's experiments, only the first and the kept ones are told. A
// command that records experiments without events has them told last.
constexpr const char* kNotes = R"(
  WITH told AS (
    SELECT events.id, kind, text, number, generator, change, reasoning, diagnosis FROM events
    LEFT JOIN experiments ON experiments.run = ?1
      AND number = iif(kind IN ('experiment', 'diagnosis'), text ->> 'number', NULL)
    WHERE events.run = ?1 AND events.id > ?2 AND events.id <= ?3 AND CASE kind
      WHEN 'progress' THEN text NOT GLOB 'Critic on #*'
      WHEN 'intent' THEN text ->> 'attempts' = 0 AND text ->> 'status' = 'open'
      WHEN 'experiment' THEN generator != 'compiler' OR kept OR number = 1
      ELSE kind IN ('error', 'diagnosis') END
    ORDER BY events.id DESC LIMIT ?4),
  unannounced AS (
    SELECT number, change, reasoning, diagnosis FROM experiments
    WHERE NOT EXISTS (SELECT 1 FROM events WHERE run = ?1 AND kind = 'experiment')
      AND run = ?1 AND number > ?5 ORDER BY number DESC LIMIT ?4),
  notes(id, place, role, number, title, text) AS (
    SELECT ?3, 2 * number, 'generator', number, change, reasoning
      FROM unannounced WHERE reasoning != ''
    UNION ALL SELECT ?3, 2 * number + 1, 'critic', number, diagnosis ->> 'bottleneck',
      diagnosis ->> 'summary' FROM unannounced WHERE diagnosis != 'null'
    UNION ALL SELECT id, 0, kind, NULL, '', text FROM told WHERE kind IN ('progress', 'error')
    UNION ALL SELECT id, 0, 'intent', text ->> 'id', text ->> 'origin', text ->> 'text'
      FROM told WHERE kind = 'intent'
    UNION ALL SELECT id, 0, 'generator', number, change, reasoning
      FROM told WHERE kind = 'experiment' AND reasoning != ''
    UNION ALL SELECT id, 1, 'critic', number, diagnosis ->> 'bottleneck', diagnosis ->> 'summary'
      FROM told WHERE kind = 'experiment' AND generator = 'compiler' AND diagnosis != 'null'
        AND number NOT IN (SELECT number FROM told WHERE kind = 'diagnosis')
    UNION ALL SELECT id, 0, 'critic', number, text ->> '$.diagnosis.bottleneck',
      text ->> '$.diagnosis.summary' FROM told WHERE kind = 'diagnosis')
  SELECT json_group_array(json_object('role', role, 'number', number, 'title', title, 'text', text))
  FROM (SELECT * FROM notes ORDER BY id, place))";

// `base` is what to compare it with: the nearest ancestor with another source, or else the last
// experiment before it that has one.
constexpr const char* kExperiment = R"(
  WITH RECURSIVE this AS (SELECT * FROM experiments WHERE run = ?1 AND number = ?2),
    line(number, parent, source) AS (
      SELECT number, parent, source FROM this
      UNION SELECT above.number, above.parent, above.source FROM line, this, experiments AS above
        WHERE above.run = ?1 AND above.number = line.parent AND line.source = this.source)
  SELECT json_patch(json_patch('{}', details), json_object(
    'number', number, 'parent', parent, 'intent', intent, 'generator', generator, 'change', change,
    'reasoning', reasoning, 'time_ms', time_ms, 'outcome', )" OUTCOME R"(, 'feedback', feedback,
    'plan', json(iif(json_valid(plan), plan, NULL)), 'profile', json(profile),
    'diagnosis', json(diagnosis), 'source', text,
    'base', coalesce((SELECT number FROM line WHERE source != this.source),
      (SELECT number FROM experiments WHERE run = ?1 AND number < ?2 AND source != this.source
       ORDER BY number DESC LIMIT 1))))
  FROM this JOIN sources ON hash = source)";

#undef OUTCOME

constexpr const char* kResult = R"(
  SELECT json_patch('{}', json_object(
    'number', ?2, 'change', 'the result', 'generator', result ->> 'author',
    'outcome', CASE WHEN result ->> 'correct' = 0 THEN 'failed'
                    WHEN result ->> 't_new_ms' IS NULL THEN 'untimed' ELSE 'keep' END,
    'time_ms', result -> 't_new_ms', 'feedback', result ->> 'feedback',
    'verdict', json_remove(result, '$.plan'), 'plan', result -> 'plan',
    'source', coalesce((SELECT value ->> '$' FROM search_state
                        WHERE run = ?1 AND kind = 'fact' AND name = 'source'), '')))
  FROM runs WHERE id = ?1 AND result != 'null')";

// A group's own time is there if the steps were timed apart.
constexpr const char* kSchedules = R"(
  SELECT json_group_array(json_array(
    number, groups.value ->> 'name', groups.value -> 'schedule',
    (SELECT steps.value -> 'time_ms' FROM json_each(details, '$.steps') AS steps
     WHERE steps.value ->> 'name' = groups.value ->> 'name' AND correct IS NULL)))
  FROM experiments, json_each(iif(json_valid(plan), plan, NULL), '$.groups') AS groups
  WHERE run = ? AND time_ms IS NOT NULL AND correct IS NOT 0
    AND NOT coalesce(details ->> 'written', 0) AND groups.value -> 'schedule' != '{}')";

constexpr const char* kCalls = R"(
  SELECT json_group_array(json_object(
    'role', role, 'model', model, 'experiment', experiment, 'input_tokens', input_tokens,
    'output_tokens', output_tokens, 'estimated', estimated, 'cost_usd', cost_usd,
    'seconds', seconds))
  FROM (SELECT * FROM model_calls WHERE run = ? ORDER BY id))";

SqlValue sql(RunId run) { return static_cast<int64_t>(run); }

}  // namespace

std::string StoreReader::text(const char* statement, const SqlRow& values) {
  std::vector<SqlRow> rows = database_.run(statement, values);
  return rows.empty() ? "" : std::move(std::get<std::string>(rows[0][0]));
}

std::string StoreReader::runs(int64_t most, std::optional<RunId> only) {
  const SqlValue wanted = only ? sql(*only) : SqlValue();
  std::vector<int64_t> killed;
  for (const SqlRow& row : database_.run(
           "SELECT id FROM runs WHERE (?1 IS NULL OR id = ?1) AND status = 'running'", {wanted})) {
    const int64_t id = std::get<int64_t>(row[0]);
    if (store_.run(RunId{id}).status == "killed") killed.push_back(id);
  }
  return text(kRuns, {most, wanted, fmt::format("[{}]", fmt::join(killed, ","))});
}

int64_t StoreReader::run_count() {
  return std::get<int64_t>(database_.run("SELECT count(*) FROM runs").at(0).at(0));
}

// The status is read first, so that a run which is said to have ended has nothing more to tell.
std::string StoreReader::run(RunId run, Seen seen) {
  const SqlValue id = sql(store_.run(run).id);
  std::string json = R"({"run":)" + text(kFacts, {id, runs(1, run)});
  const int64_t last_event = std::get<int64_t>(
      database_.run("SELECT coalesce(max(id), 0) FROM events WHERE run = ?", {id}).at(0).at(0));
  const std::string rows = text(kRows, {id, seen.experiments});
  json += fmt::format(R"(,"event":{},"experiments":{})", last_event, rows);
  if (seen.event == 0 || last_event != seen.event || rows != "[]") {
    json += fmt::format(R"(,"notes":{},"intents":{},"strategies":{})",
                        text(kNotes, {id, seen.event, last_event, kMostNotes, seen.experiments}),
                        text(kStates, {id, std::string("intent")}),
                        text(kStates, {id, std::string("strategy")}));
  }
  return json + "}";
}

std::string StoreReader::experiment(RunId run, int64_t number) {
  std::string json = text(number == 0 ? kResult : kExperiment, {sql(run), number});
  if (json.empty()) {
    throw InputError(fmt::format("run {} has no {}.", static_cast<int64_t>(run),
                                 number == 0 ? "result" : fmt::format("experiment {}", number)));
  }
  return json;
}

std::vector<int64_t> StoreReader::leading_experiments(RunId run, int64_t most) {
  std::vector<int64_t> numbers;
  for (const SqlRow& row : database_.run("SELECT number FROM experiments WHERE run = ? "
                                         "ORDER BY kept DESC, time_ms NULLS LAST LIMIT ?",
                                         {sql(run), most})) {
    numbers.push_back(std::get<int64_t>(row[0]));
  }
  return numbers;
}

std::string StoreReader::schedules(RunId run) { return text(kSchedules, {sql(run)}); }

std::string StoreReader::traffic(RunId run) { return text(kTraffic, {sql(run)}); }

std::string StoreReader::calls(RunId run) { return text(kCalls, {sql(run)}); }

std::string StoreReader::skills() {
  return text(
      "SELECT json_group_array(json(value)) FROM (SELECT value FROM skills ORDER BY subject, id)");
}

std::vector<std::string> StoreReader::sweep_files() {
  std::vector<std::string> files;
  for (const SqlRow& row :
       database_.run("SELECT value ->> '$' FROM runs CROSS JOIN search_state ON run = runs.id "
                     "WHERE kind = 'fact' AND name = 'sweep' GROUP BY value ORDER BY min(run)")) {
    files.push_back(std::get<std::string>(row[0]));
  }
  return files;
}

}  // namespace ok

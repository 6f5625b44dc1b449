// The language models of one command. A sweep's problems share them, and so hear of a failure once.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "eval/profile.h"
#include "llm/catalog.h"
#include "search/run.h"

namespace ok {

// As the flags give it. Empty means not given.
struct ModelChoice {
  std::optional<std::string> model;  // or "none"
  std::optional<std::string> base_url;
  std::optional<std::string> critic_model;  // or "none", for the rules alone
  std::optional<std::string> critic_base_url;
  std::optional<std::string> backend;  // auto, triton or cuda
  std::optional<std::string> edits;    // both, plan or source
  std::optional<std::string> profile_depth;
  std::optional<int> parallel;
  std::optional<int> max_tokens;
  double timeout_s = kNoLimit;
};

Json choice_to_json(const ModelChoice& choice);
// Fills in what was not given from an earlier choice.
void inherit_choice(ModelChoice& choice, const Json& earlier);

class Models {
 public:
  // Throws InputError for an unknown model, a missing key, or a cost limit without a price.
  Models(ModelChoice choice, const ModelCatalog& catalog, bool has_cost_limit, Progress announce);

  ModelChoice choice;  // with the default model filled in
  std::optional<Endpoint> generator;
  std::optional<Endpoint> critic;
  Path home;  // where the team's entries of the knowledge base are

  const Endpoint& endpoint_for(const std::string& role) const;
  // Whether a model takes part. The first time, it says which, and where the code goes.
  bool introduce(const Target& target);
  // Only the first failure is announced. No calls are made after it.
  void fail(const std::string& message);
  std::optional<std::string> failure() const;

 private:
  Progress announce_;
  bool by_default_;
  std::string default_key_;
  std::once_flag introduced_;
  mutable std::mutex mutex_;
  std::optional<std::string> failure_;
};

}  // namespace ok

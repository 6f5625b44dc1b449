#include "search/models.h"

#include <fmt/format.h>

#include "support/json_values.h"

namespace ok {
namespace {

template <class Choice, class Visit>
void for_each_field(Choice& choice, const Visit& visit) {
  visit("model", choice.model);
  visit("base_url", choice.base_url);
  visit("critic_model", choice.critic_model);
  visit("critic_base_url", choice.critic_base_url);
  visit("backend", choice.backend);
  visit("edits", choice.edits);
  visit("profile_depth", choice.profile_depth);
  visit("parallel", choice.parallel);
  visit("max_tokens", choice.max_tokens);
}

std::string describe(const Endpoint& endpoint) {
  const ModelProvider& provider = endpoint.provider;
  return fmt::format("{} at {}/chat/completions{}", endpoint.id, provider.base_url,
                     api_key(provider).empty() ? "" : ", with " + provider.key_variable);
}

// The Generator's server may be a gateway to both models, or one that must never see this key.
void check_borrowed_address(const Endpoint& critic, const Endpoint& generator,
                            const ModelCatalog& catalog) {
  const ModelProvider& own = catalog.provider_of(critic.id);
  if (own.base_url.empty() || api_key(own).empty() ||
      own.key_variable == generator.provider.key_variable) {
    return;
  }
  throw InputError(fmt::format(
      "it is unclear where {} and {} should go. Give --critic-base-url {} for its provider, or {} "
      "for the Generator's server.",
      critic.id, own.key_variable, own.base_url, generator.provider.base_url));
}

}  // namespace

Json choice_to_json(const ModelChoice& choice) {
  Json json;
  for_each_field(choice, [&](const char* key, const auto& value) { json[key] = or_null(value); });
  json["timeout_s"] = choice.timeout_s == kNoLimit ? Json() : Json(choice.timeout_s);
  return json;
}

void inherit_choice(ModelChoice& choice, const Json& earlier) {
  // An address belongs to its model, and must not receive another's key.
  const bool same_model = !choice.model || earlier.at("model") == *choice.model;
  const bool same_critic =
      !choice.critic_model || earlier.at("critic_model") == *choice.critic_model;
  for_each_field(choice, [&]<class Value>(std::string_view key, std::optional<Value>& value) {
    if (!same_model && (key.ends_with("base_url") || key.ends_with("model"))) return;
    if (!same_critic && key == "critic_base_url") return;
    if (!value) value = optional_at<Value>(earlier, key.data());
  });
  if (choice.timeout_s == kNoLimit) {
    choice.timeout_s = optional_at<double>(earlier, "timeout_s").value_or(kNoLimit);
  }
}

Models::Models(ModelChoice given, const ModelCatalog& catalog, bool has_cost_limit,
               Progress announce)
    : choice(std::move(given)), announce_(std::move(announce)), by_default_(!choice.model) {
  if (by_default_) {
    const ModelProvider& usual = catalog.provider_of(catalog.default_model);
    default_key_ = usual.key_variable;
    choice.model = usual.local || !api_key(usual).empty() ? catalog.default_model : "none";
  }
  if (choice.model == "none") {
    if (by_default_ && (choice.base_url || choice.critic_model.value_or("none") != "none")) {
      throw InputError("--base-url and --critic-model need --model.");
    }
    choice.base_url = choice.critic_base_url = std::nullopt;
    return;
  }
  generator = catalog.resolve(*choice.model, choice.base_url);
  if (!choice.critic_model) {
    critic =
        choice.critic_base_url ? catalog.resolve(*choice.model, choice.critic_base_url) : generator;
  } else if (choice.critic_model != "none") {
    critic = catalog.resolve(*choice.critic_model,
                             choice.critic_base_url ? choice.critic_base_url : choice.base_url);
    if (choice.base_url && !choice.critic_base_url)
      check_borrowed_address(*critic, *generator, catalog);
  }
  if (!critic) choice.critic_base_url.reset();
  for (const std::optional<Endpoint>& endpoint : {generator, critic}) {
    if (!has_cost_limit || !endpoint || endpoint->price || endpoint->withdrawn) continue;
    throw InputError(fmt::format(
        R"(--max-cost needs a price for {0}. Write {{"models": {{"{0}": {{"price": [IN, OUT]}}}}}} in {1}.)",
        endpoint->id, catalog.user_file.string()));
  }
}

const Endpoint& Models::endpoint_for(const std::string& role) const {
  return role == "critic" ? critic.value() : generator.value();
}

bool Models::introduce(const Target& target) {
  // Nothing can gain without timings, so a model is then paid for only if it was named.
  const bool takes_part = generator && (target.card || !by_default_);
  std::call_once(introduced_, [&] {
    if (takes_part) {
      announce_(fmt::format("Your code will be sent to {}.", describe(*generator)));
      if (critic && describe(*critic) != describe(*generator)) {
        announce_(fmt::format("The Critic is {}.", describe(*critic)));
      }
      if (!target.card) announce_("Its kernels will be checked, but with no timings none is kept.");
    } else if (generator) {
      announce_("No language model is used, since nothing can be timed here.");
    } else if (by_default_) {
      announce_(fmt::format(
          "No model key is set, so the compiler works alone. Set {} or give --model to add one.",
          default_key_));
    }
  });
  return takes_part;
}

void Models::fail(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (failure_) return;
  failure_ = message;
  announce_(message + " The best kernel so far is kept.");
}

std::optional<std::string> Models::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

}  // namespace ok

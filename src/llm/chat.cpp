#include "llm/chat.h"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>

#include "llm/text.h"
#include "support/clock.h"
#include "support/json_values.h"

namespace ok {
namespace {

constexpr int kMostTriesWhenBusy = 8;  // a minute of waiting in all
constexpr int kMostTriesUnanswered = 3;
constexpr double kFirstWaitSeconds = 0.5;
constexpr double kLongestWaitSeconds = 600;
constexpr int64_t kFewestReplyTokens = 1024;
constexpr int64_t kRoomyReplyTokens = 4096;  // below it, a shorter prompt is the smaller loss
constexpr double kBytesPerToken = 3.5;       // of code, roughly
constexpr double kFewestBytesPerToken = 2;   // of code that is dense with numbers
// Shorter than this it is a placeholder, such as "x", that replies may hold by chance.
constexpr size_t kShortestRealKey = 8;

class Call {
 public:
  Call(const Endpoint& endpoint, const Question& question, const ChatOptions& options)
      : endpoint_(endpoint),
        question_(question),
        options_(options),
        max_tokens_(question.max_tokens),
        limit_field_(endpoint.provider.limit_field),
        with_schema_(endpoint.provider.schemas && !question.schema.empty()) {}

  std::optional<ChatAnswer> run() {
    const Stopwatch watch;
    while (!options_.stop.stop_requested()) {
      const PostResult response = send();
      const std::variant<ChatReply, ServerRefusal> result = read_reply(response);
      if (const auto* reply = std::get_if<ChatReply>(&result))
        return answer(*reply, watch.seconds());
      if (!options_.stop.stop_requested()) recover(std::get<ServerRefusal>(result), response);
    }
    return std::nullopt;
  }

 private:
  const std::string& prompt() const { return question_.wordings.at(wording_); }

  // No temperature is sent: several providers refuse any but their own.
  PostResult send() const {
    Json body{{"model", endpoint_.model},
              {"messages",
               {{{"role", "system"}, {"content", question_.system}},
                {{"role", "user"}, {"content", prompt()}}}},
              {limit_field_, max_tokens_}};
    if (with_schema_) {
      body["response_format"] = {
          {"type", "json_schema"},
          {"json_schema", {{"name", "reply"}, {"schema", Json::parse(question_.schema)}}}};
    }
    const std::string key = api_key(endpoint_.provider);
    std::vector<std::string> headers{"Content-Type: application/json"};
    if (!key.empty()) headers.push_back("Authorization: Bearer " + key);
    PostResult response = http_post(endpoint_.provider.base_url + "/chat/completions", headers,
                                    to_text(body), options_.timeout_s, options_.stop);
    if (key.size() >= kShortestRealKey) {  // servers quote a key that they refuse
      for (const std::string& spelling : {key, text::replaced(key, "/", "\\/")}) {
        response.body = text::replaced(std::move(response.body), spelling, "[key]");
      }
    }
    return response;
  }

  ChatAnswer answer(ChatReply reply, double seconds) const {
    const auto tokens_in = [](size_t bytes) {
      return static_cast<int64_t>(static_cast<double>(bytes) / kBytesPerToken);
    };
    const bool estimated = !reply.input_tokens || !reply.output_tokens;
    const int64_t input =
        reply.input_tokens.value_or(tokens_in(question_.system.size() + prompt().size()));
    const int64_t output =
        reply.output_tokens.value_or(tokens_in(reply.text.size() + reply.thoughts.size()));
    reply.input_tokens = input;
    reply.output_tokens = output;
    if (!reply.cost_usd && endpoint_.price) {
      reply.cost_usd = endpoint_.price->of(static_cast<double>(input), static_cast<double>(output));
    }
    return {std::move(reply), estimated, prompt(), seconds};
  }

  // Readies the next try, or throws.
  void recover(const ServerRefusal& refusal, const PostResult& response) {
    const std::string& variable = endpoint_.provider.key_variable;
    switch (refusal.fault) {
      case ServerFault::NoAnswer:
        if (++unanswered_ < kMostTriesUnanswered) return wait(refusal, response);
        fail("does not answer", refusal, "Check the address, or raise --model-timeout.");
      case ServerFault::Busy:
        return wait(refusal, response);
      case ServerFault::LimitTooHigh:
        if (max_tokens_ <= kRoomyReplyTokens) return shorten(refusal);
        max_tokens_ /= 2;
        return;
      case ServerFault::ContextFull:
        return shorten(refusal);
      case ServerFault::BadKey:
        fail("refused the key", refusal,
             variable.empty() ? "Its provider has no key: name one in models.json."
                              : fmt::format("Check {}.", variable));
      case ServerFault::NoBalance:
        fail("has no balance left", refusal, "Add credit with the provider.");
      case ServerFault::NoSuchModel:
        fail("is not served", refusal,
             endpoint_.retirement.empty()
                 ? fmt::format("It may be retired, or the address wrong: see `openkernel models`. "
                               "It was asked for as {}; custom/ID sends any id whole.",
                               endpoint_.model)
                 : endpoint_.retirement);
      case ServerFault::OtherLimitField:
        if (std::exchange(limit_field_, "max_completion_tokens") == "max_tokens") return;
        [[fallthrough]];
      case ServerFault::NoSchemas:
      case ServerFault::Refused:
        if (std::exchange(with_schema_, false)) return;
        fail("refused the request", refusal, "Check --model, --base-url and --max-tokens.");
    }
  }

  void shorten(const ServerRefusal& refusal) {
    const bool has_shorter = wording_ + 1 < question_.wordings.size();
    if (!has_shorter && max_tokens_ <= kFewestReplyTokens) {
      fail("has too small a context for even the shortest prompt", refusal,
           "Raise the server's context size, or use another model.");
    }
    if (has_shorter) ++wording_;
    max_tokens_ = std::min(max_tokens_, std::max(max_tokens_ / 2, kFewestReplyTokens));
    options_.notify(endpoint_.id + ": its context is full, so the request is shortened.");
  }

  void wait(const ServerRefusal& refusal, const PostResult& response) {
    double wait_s = retry_after_s(response);
    if (wait_s < 0) wait_s = kFirstWaitSeconds * (1 << waits_);
    if (++waits_ >= kMostTriesWhenBusy || wait_s > kLongestWaitSeconds) {
      fail("is not available", refusal, "Try again later.");
    }
    options_.notify(
        fmt::format("{}: {}; trying again in {:.1f} s.", endpoint_.id, refusal.words, wait_s));
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(
        lock, options_.stop, std::chrono::duration<double>(wait_s), [] { return false; });
  }

  [[noreturn]] void fail(std::string_view what, const ServerRefusal& refusal,
                         std::string_view remedy) const {
    throw ModelError(fmt::format("{} at {} {} ({}). {}", endpoint_.id, endpoint_.provider.base_url,
                                 what, refusal.words, remedy));
  }

  const Endpoint& endpoint_;
  const Question& question_;
  const ChatOptions& options_;
  int64_t max_tokens_;
  std::string limit_field_;
  bool with_schema_;
  size_t wording_ = 0;
  int waits_ = 0;
  int unanswered_ = 0;
};

}  // namespace

std::optional<ChatAnswer> ask(const Endpoint& endpoint, const Question& question,
                              const ChatOptions& options) {
  if (endpoint.withdrawn) throw ModelError(endpoint.id + " is not served. " + endpoint.retirement);
  return Call(endpoint, question, options).run();
}

double greatest_cost_usd(const Endpoint& endpoint, const Question& question) {
  const size_t bytes = question.system.size() + question.wordings.at(0).size();
  return endpoint.price.value_or(Price()).of(static_cast<double>(bytes) / kFewestBytesPerToken,
                                             static_cast<double>(question.max_tokens));
}

}  // namespace ok

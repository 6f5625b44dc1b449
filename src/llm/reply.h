// Reads a chat completion as each provider really sends it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "llm/http.h"

namespace ok {

struct ChatReply {
  std::string text;  // without the thoughts
  std::string thoughts;
  bool truncated = false;
  std::optional<int64_t> input_tokens;
  std::optional<int64_t> output_tokens;
  std::optional<double> cost_usd;  // if the server says
};

enum class ServerFault : uint8_t {
  NoAnswer,  // no connection, or a timeout
  Busy,      // worth another try
  ContextFull,
  LimitTooHigh,     // on the reply's tokens
  OtherLimitField,  // it wants `max_completion_tokens`
  NoSchemas,
  BadKey,
  NoBalance,
  NoSuchModel,
  Refused,
};

struct ServerRefusal {
  ServerFault fault;
  std::string words;  // the server's own
};

std::variant<ChatReply, ServerRefusal> read_reply(const PostResult& response);

}  // namespace ok

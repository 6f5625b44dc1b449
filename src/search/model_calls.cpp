#include "search/model_calls.h"

#include "support/json_values.h"

namespace ok {
namespace {

constexpr double kUsualTimeoutSeconds = 600;  // a reasoning model may think for minutes

}  // namespace

ModelCalls::ModelCalls(Run& run, Models& models) : run_(run), models_(models) {
  for (CallRecord& earlier : run.store().model_calls(run.id())) {
    spent_usd_ += earlier.cost_usd.value_or(0);
    if (!earlier.used) calls_.push_back({.record = std::move(earlier), .has_reply = true});
  }
}

ModelCalls::~ModelCalls() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
}

bool ModelCalls::start(CallRecord errand, Question question, double max_cost_usd) {
  const Endpoint& endpoint = models_.endpoint_for(errand.role);
  const double reserved_usd = greatest_cost_usd(endpoint, question);
  const std::scoped_lock lock(mutex_);
  double committed_usd = spent_usd_ + reserved_usd;
  for (const Call& call : calls_) committed_usd += call.reserved_usd;
  if (committed_usd > max_cost_usd) return false;
  // A limit that arrives by steering cannot be kept without a price.
  if (max_cost_usd != kNoLimit && !endpoint.price && !endpoint.withdrawn) return false;
  const auto call = calls_.insert(calls_.end(), {errand, reserved_usd});
  threads_.emplace_back(
      [=, this, &endpoint, question = std::move(question)](const std::stop_token& stop) {
        perform(stop, call, errand, endpoint, question);
      });
  return true;
}

void ModelCalls::perform(const std::stop_token& stop, std::list<Call>::iterator call,
                         CallRecord record, const Endpoint& endpoint, const Question& question) {
  std::exception_ptr error;
  try {
    const double timeout_s = models_.choice.timeout_s;
    const std::optional<ChatAnswer> answer =
        ask(endpoint, question,
            {timeout_s == kNoLimit ? kUsualTimeoutSeconds : timeout_s, stop,
             [this](const std::string& line) { run_.say(line); }});
    if (answer) {
      const ChatReply& reply = answer->reply;
      record = {record.role,
                endpoint.id,
                record.intent,
                record.experiment,
                reply.input_tokens.value_or(0),
                reply.output_tokens.value_or(0),
                answer->estimated,
                reply.cost_usd,
                answer->seconds,
                reply.truncated,
                question.system,
                answer->prompt,
                reply.thoughts,
                reply.text};
      record.id = run_.store().add_model_call(run_.id(), record);
      run_.store().add_event(
          run_.id(), "model_call",
          to_text(
              {{"id", record.id}, {"role", record.role}, {"cost_usd", or_null(record.cost_usd)}}));
    }
  } catch (const ModelError& failure) {
    models_.fail(failure.what());
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  if (error) error_ = error;
  spent_usd_ += record.cost_usd.value_or(0);
  // Replies queue in the order of their arrival.
  calls_.erase(call);
  if (record.id > 0) calls_.push_back({.record = std::move(record), .has_reply = true});
  ended_.notify_all();
}

std::optional<CallRecord> ModelCalls::take(const std::string& role) {
  const std::scoped_lock lock(mutex_);
  if (error_) std::rethrow_exception(error_);
  const auto call = std::ranges::find_if(
      calls_, [&](const Call& each) { return each.has_reply && each.record.role == role; });
  if (call == calls_.end()) return std::nullopt;
  CallRecord record = std::move(call->record);
  calls_.erase(call);
  return record;
}

bool ModelCalls::has_reply(const std::string& role) {
  return outstanding([&](const CallRecord& call) { return call.id > 0 && call.role == role; }) > 0;
}

int64_t ModelCalls::outstanding(const std::function<bool(const CallRecord&)>& which) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(calls_, which, &Call::record);
}

int64_t ModelCalls::outstanding() {
  return outstanding([](const CallRecord&) { return true; });
}

void ModelCalls::wait() {
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, std::chrono::milliseconds(50));
}

}  // namespace ok

#include "eval/relay.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <mutex>

#include "eval/fleet.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/gpu.h"
#include "support/interrupt.h"
#include "support/json_values.h"
#include "support/process.h"

namespace ok {
namespace {

constexpr double kUntilAnswered = INFINITY;  // the relay keeps the time, and always answers
constexpr double kRentSeconds = 10;
constexpr double kFinishSeconds = 60;
constexpr int kLogLinesShown = 8;
constexpr char kReplyMark = '=';  // before a worker's line; the relay's own are JSON objects

struct ModalGpu {
  std::string_view name;
  std::string_view modal_name;
  double dollars_per_second;
};

// Without the "!" or the size, Modal may deliver a larger card.
constexpr std::array kModalGpus{
    ModalGpu{"H100", "H100!", 0.001097},          ModalGpu{"A100", "A100-80GB", 0.000694},
    ModalGpu{"A100-40GB", "A100-40GB", 0.000583}, ModalGpu{"L40S", "L40S", 0.000542},
    ModalGpu{"H200", "H200", 0.001261},           ModalGpu{"B200", "B200", 0.001736}};

ModalGpu modal_gpu_named(const std::optional<std::string>& name) {
  const std::optional<Gpu> gpu = find_gpu(name.value_or(""));
  std::string choices;
  for (const ModalGpu& offered : kModalGpus) {
    if (gpu && gpu->name == offered.name) return offered;
    choices += fmt::format("{}{}", choices.empty() ? "" : "|", offered.name);
  }
  throw InputError(fmt::format("--run-on modal rents a GPU. Say which, with --gpu {}.", choices));
}

bool wait_on() {
  throw_if_interrupted();
  return true;
}

class RemoteTransport : public Transport {
 public:
  RemoteTransport(LineChannel channel, Path logs, Notice notice)
      : channel_(std::move(channel)), logs_(std::move(logs)), notice_(std::move(notice)) {}

  bool start() override {
    if (ending_ && !ending_->is_of_site()) ending_.reset();
    is_running_ = order({{"do", "start"}}).has_value();
    return is_running_;
  }

  std::optional<std::string> exchange(const std::string& line, double timeout_s) override {
    throw_if_interrupted();
    if (ending_) return std::nullopt;
    channel_.send(line);
    const std::optional<std::string> reply = receive(timeout_s);
    return reply ? std::optional(reply->substr(1)) : std::nullopt;
  }

  // Only the loss of the site arrives unasked.
  bool is_alive() const override { return is_running_ && !ending_ && !channel_.has_input(); }

  // After a timeout too it waits for the site's word, which tells a slow kernel from a lost site.
  Ending stop() override {
    is_running_ = false;
    if (!ending_) order({{"do", "stop"}});
    return ending_.value_or(Ending{.text = "was stopped"});
  }

  std::optional<Path> keep_log() override {
    const std::optional<Json> answer = order({{"do", "log"}});
    const std::string text = answer ? answer->value("log", "") : "";
    if (text.empty()) return std::nullopt;
    const Path log = new_log(logs_);
    write_file(log, text);
    return log;
  }

  bool lock(const std::string& file_name) override {
    return order({{"do", "lock"}, {"name", file_name}}).has_value();
  }

  void unlock() override { order({{"do", "unlock"}}); }

 private:
  // Empty if the site has ended.
  std::optional<Json> order(const Json& message) {
    if (ending_ && ending_->is_of_site()) return std::nullopt;
    channel_.send(to_text(message));
    while (true) {
      const std::optional<std::string> line = receive(kUntilAnswered);
      if (!line && ending_ && ending_->is_of_site()) return std::nullopt;
      if (!line || line->starts_with(kReplyMark)) continue;  // the end of a request that timed out
      return Json::parse(*line);
    }
  }

  // Empty if the time ran out, or `ending_` was set.
  std::optional<std::string> receive(double timeout_s) {
    const Stopwatch waited;
    while (std::optional<std::string> line =
               channel_.receive(timeout_s - waited.seconds(), wait_on)) {
      if (line->starts_with(kReplyMark)) return line;
      const Json message = Json::parse(*line);
      if (message.contains("ended")) {
        ending_ = parse_ending(message);
        return std::nullopt;
      }
      if (message.contains("error")) throw NoWorker(message["error"].get<std::string>());
      if (!message.contains("note")) return line;
      notice_(message["note"]);
    }
    if (channel_.has_closed()) throw NoWorker("the relay to the workers has ended.");
    if (waited.seconds() < timeout_s) ending_ = {Ending::Kind::Lost, "Its answer was too long."};
    return std::nullopt;
  }

  static Ending parse_ending(const Json& message) {
    const std::map<std::string, Ending::Kind> kinds{{"crashed", Ending::Kind::Crashed},
                                                    {"killed", Ending::Kind::Killed},
                                                    {"lost", Ending::Kind::Lost},
                                                    {"unreachable", Ending::Kind::Unreachable}};
    return {kinds.at(message.at("ended")), message.at("cause"), message.value("connection", 0)};
  }

  LineChannel channel_;
  Path logs_;
  Notice notice_;
  bool is_running_ = false;
  std::optional<Ending> ending_;
};

class Relay : public Provider {
 public:
  Relay(RemoteOptions options, std::vector<std::string> command, Path logs, Notice notice)
      : options_(std::move(options)),
        command_(std::move(command)),
        logs_(std::move(logs)),
        notice_(std::move(notice)) {
    if (options_.kind == "modal") rented_ = modal_gpu_named(options_.gpu);
    if (options_.kind == "command" && options_.commands.empty()) {
      throw InputError("--run-on command needs --worker-command, as 'ssh box openkernel worker'.");
    }
  }

  ~Relay() override {
    try {
      finish();
    } catch (const std::exception& error) {
      notice_(error.what());
    }
  }

  std::vector<std::string> sites() override {
    const std::scoped_lock lock(mutex_);
    log_ = new_log(logs_);
    const std::map<std::string, std::string> secrets{{"modal", "MODAL_"}, {"ray", "RAY_"}};
    ChildOptions child{.cleans_up = true};
    if (secrets.contains(options_.kind)) child.kept_secrets = secrets.at(options_.kind);
    process_ = std::make_unique<ChildProcess>(command_, log_, child);

    const std::optional<std::string> line = call(settings()).receive(kUntilAnswered, wait_on);
    if (!line) {
      const std::string ending = process_->stop();
      throw EnvironmentError(
          fmt::format("the relay to the workers {}.\n{}\nSet OPENKERNEL_PYTHON to a Python that "
                      "has openkernel.",
                      ending, read_tail(log_, kLogLinesShown)));
    }
    const Json answer = Json::parse(*line);
    if (answer.contains("error")) throw EnvironmentError(answer["error"].get<std::string>());
    is_open_ = true;
    if (rented_) {
      notice_(fmt::format("Renting up to {} {} on Modal, at ${:.2f} an hour each.",
                          answer.at("sites").size(), rented_->name,
                          3600 * rented_->dollars_per_second));
    }
    return answer.at("sites");
  }

  std::unique_ptr<Transport> open(size_t site, int card, bool only_if_up) override {
    const std::scoped_lock lock(mutex_);
    if (!is_open_) throw NoWorker("the workers have been shut down.");
    return std::make_unique<RemoteTransport>(
        call({{"do", "open"}, {"site", site}, {"card", card}, {"only_if_up", only_if_up}}), logs_,
        notice_);
  }

  std::optional<Rent> rent() override {
    if (!rented_) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    if (is_open_) ask_for_rent("rent", kRentSeconds);
    return Rent{gpu_seconds_, gpu_seconds_ * rented_->dollars_per_second};
  }

  double dollars_per_second() const override { return rented_ ? rented_->dollars_per_second : 0; }

  void shut_down() override { finish(); }

 private:
  Json settings() const {
    return {{"kind", options_.kind},
            {"commands", options_.commands},
            {"gpu", rented_ ? Json(rented_->modal_name) : or_null(options_.gpu)},
            {"gpu_count", or_null(options_.gpu_count)},
            {"start_timeout_s", options_.start_timeout_s},
            {"lost_after_s", options_.lost_after_s},
            {"secret_words", kSecretWords}};
  }

  // Each conversation has a socket of its own, so no thread reads for another. If the relay has
  // ended, the socket is simply closed.
  LineChannel call(const Json& opening) {
    require(process_ != nullptr, "sites() comes first");
    auto [channel, other_end] = LineChannel::make();
    channel.send(to_text(opening));
    process_->pass(other_end);
    return std::move(channel);
  }

  // Ctrl-C does not end this wait, so that rented GPUs are given back first.
  void ask_for_rent(const char* order, double timeout_s) {
    const auto line = call({{"do", order}}).receive(timeout_s, [] { return true; });
    if (!line) return;
    const Json answer = Json::parse(*line);
    gpu_seconds_ = answer.at("gpu_seconds");
    if (answer.contains("note")) notice_(answer["note"]);
  }

  void finish() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_open_, false)) {
      const bool has_failed = !process_->is_running();
      ask_for_rent("finish", kFinishSeconds);
      if (rented_ && gpu_seconds_ > 0) {
        notice_(fmt::format("Rented on Modal: {:.0f} GPU seconds, about ${:.2f}.", gpu_seconds_,
                            gpu_seconds_ * rented_->dollars_per_second));
      }
      if (has_failed) return notice_("The relay's messages are in " + log_.string());
    }
    if (process_) process_->stop();
    std::error_code ignored;
    std::filesystem::remove(log_, ignored);
  }

  RemoteOptions options_;
  std::vector<std::string> command_;
  Path logs_;
  Notice notice_;
  std::optional<ModalGpu> rented_;

  std::mutex mutex_;  // guards what follows
  Path log_;
  std::unique_ptr<ChildProcess> process_;
  bool is_open_ = false;
  double gpu_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Provider> remote_provider(RemoteOptions options, std::vector<std::string> command,
                                          Path logs, Notice notice) {
  return std::make_unique<Relay>(std::move(options), std::move(command), std::move(logs),
                                 std::move(notice));
}

}  // namespace ok

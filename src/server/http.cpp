// The only file that includes Asio, and more of Beast than its Base64: they are slow to compile.
#include "server/http.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>
#include <charconv>
#include <deque>
#include <sstream>
#include <utility>

#include "support/error.h"
#include "support/interrupt.h"

namespace ok {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using asio::ip::tcp;
using beast::error_code;
using namespace std::chrono_literals;
using Request = http::request<http::string_body>;

constexpr auto kPatience = 60s;  // for a request to arrive, or a response to be taken
constexpr auto kTick = 100ms;
constexpr size_t kChunkBytes = size_t{1} << 16;
// Beast limits the header, but not a chunk's line or the trailers, and throws on a field of 64 KiB.
constexpr size_t kMostUnparsedBytes = size_t{1} << 15;
constexpr size_t kMostUnsentMessages = 1024;

struct Site {
  Access access;
  HttpService* service = nullptr;
};

std::string decoded(std::string_view text, bool is_query) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    if (text[at] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end()) {
      plain += static_cast<char>(byte);
      at += 2;
    } else {
      plain += is_query && text[at] == '+' ? ' ' : text[at];
    }
  }
  return plain;
}

HttpRequest describe(const Request& request) {
  const std::string target(request.target());
  const size_t mark = std::min(target.find('?'), target.size());
  HttpRequest described{.method = std::string(request.method_string()),
                        .path = decoded(target.substr(0, mark), false),
                        .body = request.body()};
  std::istringstream pairs(target.substr(std::min(mark + 1, target.size())));
  for (std::string pair; std::getline(pairs, pair, '&');) {
    const size_t equals = std::min(pair.find('='), pair.size());
    described.query[decoded(pair.substr(0, equals), true)] =
        decoded(pair.substr(std::min(equals + 1, pair.size())), true);
  }
  return described;
}

// `detail` is our own text, with nothing to escape.
HttpResponse refusal(int status, const std::string& detail) {
  return {.status = status, .body = R"({"detail":")" + detail + R"("})"};
}

class SocketSession : public WebSocket, public std::enable_shared_from_this<SocketSession> {
 public:
  explicit SocketSession(tcp::socket socket) : stream_(std::move(socket)) {}

  void accept(const Request& request, const Site& site) {
    // A client that is busy between steps may answer no ping, so services expire idle sockets.
    stream_.set_option(websocket::stream_base::timeout{kPatience, websocket::stream_base::none(),
                                                       /*keep_alive_pings=*/false});
    stream_.read_message_max(0);
    stream_.async_accept(request, [self = shared_from_this(), described = describe(request),
                                   &site](error_code error) {
      if (error) return;
      self->listener_ = site.service->open_socket(described, *self);
      self->read();
    });
  }

  void send(std::string text) override {
    if (closing_) return;
    if (unsent_.size() == kMostUnsentMessages) return drop();
    unsent_.push_back(std::move(text));
    if (unsent_.size() == 1) write();
  }

  void close() override {
    if (!std::exchange(closing_, true) && unsent_.empty()) write();
  }

 private:
  // A read is pending, which is what answers pings while a service is at work. A close reads for
  // itself: in Beast, it and a read that meets a bad frame would wait for each other.
  void read() {
    if (closing_) return;
    stream_.async_read_some(received_, kChunkBytes,
                            [self = shared_from_this()](error_code error, size_t) {
                              if (error) return self->listener_.reset();
                              self->take();
                              self->read();
                            });
  }

  void take() {
    oversized_ = oversized_ || received_.size() > kLargestMessageBytes;
    if (oversized_) received_.clear();
    if (!stream_.is_message_done()) return;
    std::string text = beast::buffers_to_string(received_.data());
    received_.clear();
    const bool was_oversized = std::exchange(oversized_, false);
    if (!listener_ || closing_) return;
    was_oversized ? listener_->on_oversized() : listener_->on_message(std::move(text));
  }

  void write() {
    const auto self = shared_from_this();
    if (unsent_.empty()) {
      if (closing_) stream_.async_close(websocket::close_code::normal, [self](error_code) {});
      return;
    }
    stream_.async_write(asio::buffer(unsent_.front()), [self](error_code error, size_t) {
      if (error) return self->drop();
      self->unsent_.pop_front();
      self->write();
    });
  }

  void drop() {
    closing_ = true;
    error_code ignored;
    stream_.next_layer().close(ignored);
  }

  websocket::stream<tcp::socket, /*deflateSupported=*/false> stream_;
  beast::flat_buffer received_;
  std::deque<std::string> unsent_;
  std::shared_ptr<SocketListener> listener_;
  bool oversized_ = false;
  bool closing_ = false;
};

class HttpSession : public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(tcp::socket socket, const Site& site) : stream_(std::move(socket)), site_(site) {}

  void read_header() {
    parser_.emplace();
    parser_->body_limit(kLargestMessageBytes);
    stream_.expires_after(kPatience);
    http::async_read_header(stream_, buffer_, *parser_,
                            [self = shared_from_this()](error_code error, size_t) {
                              error ? self->fail(error) : self->admit();
                            });
  }

 private:
  void fail(error_code error) {
    if (error == http::error::body_limit) {
      return refuse(refusal(
          413, fmt::format("The body is over the limit of {} bytes.", kLargestMessageBytes)));
    }
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      return refuse(refusal(400, "The header, a chunk's first line or the trailers are too long."));
    }
    const bool is_malformed =
        error.category() == make_error_code(http::error::bad_target).category();
    if (is_malformed && error != http::error::end_of_stream) {
      refuse(refusal(400, "This is not an HTTP request: " + error.message() + "."));
    }
  }

  void admit() {
    const Request& request = parser_->get();
    error_code ignored;
    Caller caller{.dialled_address = stream_.socket().local_endpoint(ignored).address().to_string(),
                  .host = std::string(request[http::field::host]),
                  .authorization = std::string(request[http::field::authorization])};
    if (request.count(http::field::origin) > 0) {
      caller.origin = std::string(request[http::field::origin]);
    }
    if (const auto reason = why_foreign(site_.access, caller)) return refuse(refusal(403, *reason));
    const bool is_probe = request.method() == http::verb::get && request.target() == "/health";
    if (!is_probe && !is_authorized(site_.access, caller)) {
      HttpResponse response = refusal(401, "Send the server's token: Authorization: Bearer TOKEN.");
      response.headers["WWW-Authenticate"] = R"(Basic realm="openkernel")";
      return refuse(std::move(response));
    }
    if (websocket::is_upgrade(request) && site_.service->has_socket(describe(request).path)) {
      return std::make_shared<SocketSession>(stream_.release_socket())->accept(request, site_);
    }
    if (!beast::iequals(request[http::field::expect], "100-continue")) return read_body();
    static constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    asio::async_write(stream_, asio::buffer(kContinue),
                      [self = shared_from_this()](error_code error, size_t) {
                        if (!error) self->read_body();
                      });
  }

  void read_body() {
    http::async_read(
        stream_, buffer_, *parser_, [self = shared_from_this()](error_code error, size_t) {
          if (error) return self->fail(error);
          const Request& request = self->parser_->get();
          self->site_.service->answer(describe(request),
                                      [self, keep = request.keep_alive()](HttpResponse response) {
                                        self->write(std::move(response), keep);
                                      });
        });
  }

  void refuse(HttpResponse response) { write(std::move(response), /*keep_alive=*/false); }

  void write(HttpResponse response, bool keep_alive) {
    response_ = {};
    response_.result(response.status);
    response_.set(http::field::content_type, response.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) response_.set(name, value);
    response_.keep_alive(keep_alive);
    response_.body() = std::move(response.body);
    response_.prepare_payload();
    if (parser_->get().method() == http::verb::head) response_.body().clear();
    stream_.expires_after(kPatience);
    http::async_write(stream_, response_,
                      [self = shared_from_this(), keep_alive](error_code error, size_t) {
                        if (error) return;
                        if (keep_alive) return self->read_header();
                        self->stream_.socket().shutdown(tcp::socket::shutdown_send, error);
                        self->discard_the_rest();
                      });
  }

  // Closing with input unread would reset the connection before the client has read our refusal.
  void discard_the_rest() {
    buffer_.clear();
    stream_.async_read_some(buffer_.prepare(kMostUnparsedBytes),
                            [self = shared_from_this()](error_code error, size_t) {
                              if (!error) self->discard_the_rest();
                            });
  }

  beast::tcp_stream stream_;
  const Site& site_;
  beast::flat_buffer buffer_{kMostUnparsedBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

// A worker that inherited a socket would hold it open.
void hide_from_children(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

}  // namespace

class HttpServer::Listener {
 public:
  explicit Listener(const Access& access) : site_{.access = access} {
    check_access(access);
    error_code error;
    const auto address =
        asio::ip::make_address(access.address == "localhost" ? "127.0.0.1" : access.address, error);
    if (error) {
      throw InputError(
          fmt::format("--host '{}' is not an IP address such as 127.0.0.1.", access.address));
    }
    const tcp::endpoint endpoint(address, access.port);
    acceptor_.open(endpoint.protocol(), error);
    require_port(error);
    hide_from_children(acceptor_.native_handle());
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    acceptor_.bind(endpoint, error);
    require_port(error);
  }

  std::string url() const {
    std::ostringstream text;
    text << "http://" << acceptor_.local_endpoint();
    return text.str();
  }

  void run(HttpService& service, const std::function<void()>& on_ready) {
    site_.service = &service;
    error_code error;
    acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    require_port(error);
    on_ready();
    tick();
    context_.run();
  }

  void post(std::function<void()> work) { asio::post(context_, std::move(work)); }

 private:
  void require_port(error_code error) const {
    if (!error) return;
    throw EnvironmentError(fmt::format("cannot listen on {} port {}: {}. Choose another --port.",
                                       site_.access.address, site_.access.port, error.message()));
  }

  void accept() {
    accepting_ = true;
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      accepting_ = false;
      if (error) return;  // as when no descriptor is free; the next tick tries again
      hide_from_children(socket.native_handle());
      socket.set_option(tcp::no_delay(true), error);
      std::make_shared<HttpSession>(std::move(socket), site_)->read_header();
      accept();
    });
  }

  void tick() {
    throw_if_interrupted();
    if (!accepting_) accept();
    site_.service->tick();
    timer_.expires_after(kTick);
    timer_.async_wait([this](error_code) { tick(); });
  }

  Site site_;
  asio::io_context context_;
  tcp::acceptor acceptor_{context_};
  asio::steady_timer timer_{context_};
  bool accepting_ = false;
};

HttpServer::HttpServer(const Access& access) : listener_(std::make_unique<Listener>(access)) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const { return listener_->url(); }

void HttpServer::run(HttpService& service, const std::function<void()>& on_ready) {
  listener_->run(service, on_ready);
}

void HttpServer::post(std::function<void()> work) { listener_->post(std::move(work)); }

}  // namespace ok

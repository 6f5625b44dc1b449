#include "server/dashboard.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "llm/text.h"
#include "server/http.h"
#include "support/embedded.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/process.h"

namespace ok {

EmbeddedFiles embedded_web();

namespace {

constexpr double kPythonSeconds = 60;
constexpr const char* kFindPlotly =
    "import importlib.util; input(); found = importlib.util.find_spec('plotly');"
    "print(found.submodule_search_locations[0] if found else '', flush=True); input()";

// Plotly styles its charts inline, and saves them as pictures through blobs.
constexpr const char* kPolicy =
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data: blob:; base-uri 'none'; "
    "form-action 'none'; ";
constexpr const char* kLinksMark = "<!-- links -->";
// What a run's first view imports. Naming them in the page saves a round trip for each level.
constexpr std::array kFirstModules{"api",      "dom",        "route",  "theme",
                                   "run_page", "run",        "format", "inspector",
                                   "log",      "trajectory", "scales", "scatter"};

std::string page_with(const std::string& links) {
  return text::replaced(std::string(embedded_web().at("index.html")), kLinksMark, links);
}

std::string script_url(std::string_view script) {
  std::string url = "data:text/javascript;charset=utf-8,";
  for (const unsigned char byte : script) {
    url += std::isalnum(byte) != 0 ? std::string(1, static_cast<char>(byte))
                                   : fmt::format("%{:02X}", byte);
  }
  return url;
}

class Dashboard : public HttpService {
 public:
  Dashboard(Views& views, const std::string& plotly)
      : views_(views), plotly_(plotly), plotly_path_("/plotly-" + hash_text(plotly) + ".js") {}

  void answer(const HttpRequest& request, Respond respond) override {
    HttpResponse response;
    try {
      response = route(request);
    } catch (const InputError& error) {
      response = {.status = 404, .body = error_json(error.what())};
    } catch (const std::exception& error) {
      response = {.status = 500, .body = error_json(error.what())};
    }
    response.headers.try_emplace("Cache-Control", "no-store");
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin";
    response.headers["Content-Security-Policy"] =
        std::string(kPolicy) + "script-src 'self'; connect-src 'self'; frame-ancestors 'none'";
    respond(std::move(response));
  }

  bool has_socket(const std::string& /*path*/) const override { return false; }
  std::shared_ptr<SocketListener> open_socket(const HttpRequest& /*request*/,
                                              WebSocket& /*socket*/) override {
    return nullptr;
  }

 private:
  HttpResponse route(const HttpRequest& request) {
    const std::string& path = request.path;
    if (request.method != "GET" && request.method != "HEAD") {
      return {.status = 405,
              .body = error_json("The dashboard only reads."),
              .headers = {{"Allow", "GET, HEAD"}}};
    }
    if (path == "/health") return {.body = R"({"status":"healthy"})"};
    if (path == "/") return {.body = page_with(links()), .content_type = kHtml};
    if (path == "/export") return exported(request);
    if (path == plotly_path_) {
      return {.body = plotly_,
              .content_type = kScript,
              .headers = {{"Cache-Control", "max-age=31536000, immutable"}}};
    }
    for (const auto& [name, content] : files_) {
      if (name.ends_with(".html") || path != "/" + std::string(name)) continue;
      return {.body = std::string(content),
              .content_type = name.ends_with(".js") ? kScript : "text/css; charset=utf-8"};
    }
    return {.body = views_.answer(path)};
  }

  std::string links() const {
    std::string html =
        fmt::format(R"(<link rel="stylesheet" href="style.css"><meta id="plotly" data-src="{}">)",
                    plotly_path_);
    for (const char* name : kFirstModules)
      html += fmt::format(R"(<link rel="modulepreload" href="{}.js">)", name);
    return html + R"(<script type="module" src="main.js"></script>)";
  }

  HttpResponse exported(const HttpRequest& request) {
    std::optional<RunId> only;
    std::string name = "openkernel.html";
    if (const auto run = request.query.find("run"); run != request.query.end()) {
      int64_t number = 0;
      std::from_chars(run->second.data(), run->second.data() + run->second.size(), number);
      only = RunId{number};
      name = fmt::format("openkernel-run-{}.html", number);
    }
    return {.body = export_dashboard(views_, plotly_, only),
            .content_type = kHtml,
            .headers = {{"Content-Disposition", "attachment; filename=" + name}}};
  }

  static constexpr const char* kHtml = "text/html; charset=utf-8";
  static constexpr const char* kScript = "text/javascript; charset=utf-8";

  Views& views_;
  const std::string& plotly_;
  std::string plotly_path_;
  EmbeddedFiles files_ = embedded_web();
};

}  // namespace

std::string read_plotly(const std::string& python) {
  const std::string folder = ChildProcess({python, "-P", "-c", kFindPlotly}, "/dev/null")
                                 .exchange("", kPythonSeconds)
                                 .value_or("");
  const Path file = Path(folder) / "package_data/plotly.min.js";
  if (folder.empty() || !std::filesystem::exists(file)) {
    throw EnvironmentError(fmt::format(
        "the dashboard draws with Plotly, which {0} lacks. Run `{0} -m pip install plotly`.",
        python));
  }
  return read_file(file);
}

// A module in a data: URL has no folder to import from, so an import map names each one.
std::string export_dashboard(Views& views, const std::string& plotly, std::optional<RunId> only) {
  const EmbeddedFiles files = embedded_web();
  std::string imports;
  for (const auto& [name, content] : files) {
    if (!name.ends_with(".js")) continue;
    imports +=
        fmt::format(R"({}"{}":"{}")", imports.empty() ? "" : ",", name,
                    script_url(text::replaced(std::string(content), "from \"./", "from \"")));
  }
  // In JSON a "<" stands only within a string, where its escape means the same.
  std::string data;
  for (const char letter : views.snapshot(only)) {
    letter == '<' ? data.append("\\u003c") : data.append(1, letter);
  }
  return page_with(fmt::format(
      R"(<meta http-equiv="Content-Security-Policy" content="{}script-src 'unsafe-inline' data:">
<style>{}</style>
<script type="importmap">{{"imports":{{{}}}}}</script>
<script type="application/json" id="snapshot">{}</script>
<script type="text/plain" id="plotly">{}</script>
<script type="module">import "main.js";</script>)",
      kPolicy, files.at("style.css"), imports, data, plotly));
}

void serve_dashboard(Views& views, const std::string& plotly, int port,
                     const std::function<void(const std::string& url)>& on_ready) {
  HttpServer server({.port = port});
  Dashboard dashboard(views, plotly);
  server.run(dashboard, [&] { on_ready(server.url()); });
}

}  // namespace ok

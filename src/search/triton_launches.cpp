#include "search/triton_launches.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string_view>

#include "llm/text.h"

namespace ok {
namespace {

using Names = std::set<std::string, std::less<>>;

constexpr size_t kNone = std::string::npos;

// Of the same length, with spaces for the comments and quotation marks for the strings.
std::string only_code(std::string source) {
  for (size_t at = 0; (at = source.find_first_of("#'\"", at)) != kNone;) {
    const char first = source[at];
    const std::string triple(3, first);
    const std::string closer = first == '#'                         ? "\n"
                               : source.compare(at, 3, triple) == 0 ? triple
                                                                    : std::string(1, first);
    size_t end = at + closer.size();
    while (end < source.size() && source.compare(end, closer.size(), closer) != 0)
      end += first != '#' && source[end] == '\\' ? 2 : 1;
    end = std::min(first == '#' ? end : end + closer.size(), source.size());
    source.replace(at, end - at, end - at, first == '#' ? ' ' : '"');
    at = end;
  }
  return source;
}

bool is_in_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

Names plain_kernels(std::string_view code) {
  Names names;
  for (size_t last = 0, at = 0; (at = code.find("def ", last)) != kNone; last = at + 4) {
    const std::string_view before = code.substr(last, at - last);
    if (text::contains(before, "@triton.jit") && !text::contains(before, "autotune("))
      names.insert(text::trimmed(code.substr(at + 4, code.find('(', at) - at - 4)));
  }
  return names;
}

// For each opening bracket, where its partner is.
std::vector<size_t> closers_in(std::string_view code) {
  std::vector<size_t> closers(code.size() + 1, kNone);
  std::vector<size_t> open;
  for (size_t at = 0; at < code.size(); ++at) {
    if (code[at] == '(' || code[at] == '[') open.push_back(at);
    if ((code[at] != ')' && code[at] != ']') || open.empty()) continue;
    closers[open.back()] = at;
    open.pop_back();
  }
  return closers;
}

}  // namespace

std::vector<size_t> launches_without_warps(const std::string& source) {
  const std::string masked = only_code(source);
  const std::string_view code = masked;
  const Names kernels = plain_kernels(code);
  const std::vector<size_t> closers = closers_in(code);
  std::vector<size_t> ends;
  for (size_t grid = 0; (grid = code.find('[', grid)) != kNone; ++grid) {
    size_t name = grid;
    while (name > 0 && is_in_name(code[name - 1])) --name;
    if (closers[grid] == kNone || !kernels.contains(code.substr(name, grid - name))) continue;
    const size_t open = closers[grid] + 1;
    const size_t close = closers[open];
    if (close == kNone || code[open] != '(') continue;
    if (!text::contains(code.substr(open, close - open), "num_warps"))
      ends.push_back(code.find_last_not_of(" \t\n,", close - 1) + 1);
    grid = close;
  }
  return ends;
}

}  // namespace ok

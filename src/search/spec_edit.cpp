#include "search/spec_edit.h"

#include "search/toml_text.h"

namespace ok {
namespace {

// Columns count characters, not bytes.
size_t offset_of(const std::string& spec, toml::source_position position) {
  size_t at = 0;
  for (size_t line = 1; line < position.line; ++line) at = spec.find('\n', at) + 1;
  for (size_t column = 1; column < position.column && at < spec.size(); ++column) {
    while (++at < spec.size() && (spec[at] & 0xC0) == 0x80) continue;
  }
  return at;
}

}  // namespace

void rewrite_value(std::string& spec, const std::string& path,
                   const std::function<std::string(const std::string&)>& change) {
  const toml::table table = parse_toml(spec);
  const toml::node* node = table.at_path(path).node();
  if (node == nullptr) return;
  const size_t begin = offset_of(spec, node->source().begin);
  const size_t length = offset_of(spec, node->source().end) - begin;
  spec.replace(begin, length, change(spec.substr(begin, length)));
}

}  // namespace ok

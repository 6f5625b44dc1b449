#include "search/user_kernel.h"

#include <fmt/format.h>

#include "llm/text.h"
#include "search/problem.h"
#include "search/saved_text.h"
#include "search/spec_edit.h"
#include "search/text_edits.h"
#include "search/toml_text.h"
#include "support/error.h"
#include "support/json_values.h"

namespace ok {
namespace {

// All that a caller sees, and all that names a file.
toml::table interface_of(const std::string& spec) {
  toml::table table = parse_toml(spec);
  const std::string entry = table["entry"].value_or("");
  table.insert_or_assign("entry", entry.substr(0, entry.find('<')));
  for (const char* free : {"grid", "block", "shared_bytes", "tune"}) table.erase(free);
  return table;
}

}  // namespace

UserKernel::UserKernel(const Path& path) : source_path_(path) {
  const std::string suffix = path.extension().string();
  saved_source_ = read_source(path);
  if (suffix != ".py") {
    if (suffix != ".cu" && suffix != ".cuh" && suffix != ".toml") {
      throw InputError(path.string() + " is not a .py file, a .cu file or a .toml spec.");
    }
    spec_path_ = Path(path).replace_extension(".toml");
    if (!std::filesystem::exists(spec_path_)) {
      throw InputError(
          fmt::format("{} has no spec beside it. Write {}, as docs/cuda-kernels.md shows.",
                      path.string(), spec_path_.filename().string()));
    }
    saved_spec_ = read_source(spec_path_);
    original_.spec = plain_text(saved_spec_);
    const toml::table spec = parse_toml(original_.spec, spec_path_.string());
    if (spec.empty()) throw InputError(spec_path_.string() + " is empty.");
    source_in_spec_ = spec["source"].value_or(path.stem().string() + ".cu");
    const Path described = path.parent_path() / source_in_spec_;
    if (path == spec_path_) {
      source_path_ = described;
      saved_source_ = read_source(source_path_);
    } else if (weakly_canonical(described) != weakly_canonical(path)) {
      throw InputError(fmt::format("{} describes {}, not {}. Correct its `source`.",
                                   spec_path_.string(), source_in_spec_, path.filename().string()));
    }
  }
  original_.source = plain_text(saved_source_);
  original_.written = true;
}

Path UserKernel::folder() const {
  return std::filesystem::absolute(is_cuda() ? spec_path_ : source_path_).parent_path();
}

bool UserKernel::has_file_in(const Path& other) const {
  return exists(other) &&
         (equivalent(other, folder()) || equivalent(other, absolute(source_path_).parent_path()));
}

void UserKernel::submit(const Candidate& candidate, EvaluationRequest& request) const {
  request.path = is_cuda() ? spec_path_ : source_path_;
  request.source = is_cuda() ? candidate.spec : candidate.source;
  if (is_cuda() && candidate.source != original_.source) {
    // A JSON string is a TOML string too.
    request.source.insert(0, fmt::format("code = {}\n", to_text(candidate.source)));
  }
}

void UserKernel::check_interface(const Candidate& candidate) const {
  if (!is_cuda()) return;
  if (interface_of(candidate.spec) != interface_of(original_.spec)) {
    throw InputError(
        "of the spec, only grid, block, shared_bytes, [tune] and the entry's template arguments "
        "may change");
  }
  // Headers are gathered outside the sandbox.
  for (const std::string_view line : text::lines_of(candidate.source)) {
    const bool names_a_path =
        text::contains(line, "\"") || text::contains(line, "</") || text::contains(line, "..");
    if (text::contains(line, "#") && text::contains(line, "include") && names_a_path &&
        !text::contains(original_.source, text::trimmed(line))) {
      throw InputError("a new #include must name a toolkit header, in angle brackets");
    }
  }
}

std::map<std::string, std::string> UserKernel::result_files(const Candidate& candidate) const {
  std::map<std::string, std::string> files;
  const auto add = [&](const Path& path, const std::string& saved, const std::string& text) {
    const std::string& fresh = files[path.filename().string()] = saved_like(saved, text);
    const Path in_folder = std::filesystem::absolute(path).lexically_proximate(folder());
    files["kernel.diff"] += unified_diff(in_folder.string(), saved, fresh);
  };
  add(source_path_, saved_source_, candidate.source);
  if (!is_cuda()) return files;
  add(spec_path_, saved_spec_, candidate.spec);
  // The result's files lie side by side, wherever the user's do.
  if (const std::string name = source_path_.filename().string(); name != source_in_spec_) {
    std::string spec = candidate.spec;
    rewrite_value(spec, "source", [&](const std::string&) { return to_text(name); });
    files[spec_path_.filename().string()] = saved_like(saved_spec_, spec);
  }
  return files;
}

}  // namespace ok

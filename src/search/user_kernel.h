// The kernel that `optimize --kernel` starts from: a Python file, or a CUDA file with its spec.
#pragma once

#include <map>
#include <string>

#include "eval/evaluation.h"
#include "search/experiment.h"

namespace ok {

class UserKernel {
 public:
  // `path` is a .py file, a .cu file or a spec. Throws InputError.
  explicit UserKernel(const Path& path);

  const Candidate& original() const { return original_; }
  const Path& source_path() const { return source_path_; }
  // Whether its source or its spec lies directly in that folder, which need not exist.
  bool has_file_in(const Path& other) const;
  bool is_cuda() const { return !original_.spec.empty(); }

  // Fills in the request's source and path. The whole of a changed kernel travels as text.
  void submit(const Candidate& candidate, EvaluationRequest& request) const;
  // Throws InputError, worded for a model, if it is not called as the original is.
  void check_interface(const Candidate& candidate) const;
  // By file name, with the original's line endings; and kernel.diff, for `patch -p1` in `folder`.
  std::map<std::string, std::string> result_files(const Candidate& candidate) const;

 private:
  // That of its spec, if it has one.
  Path folder() const;

  Path source_path_;
  Path spec_path_;
  std::string source_in_spec_;
  std::string saved_source_;  // byte for byte
  std::string saved_spec_;
  Candidate original_;
};

}  // namespace ok

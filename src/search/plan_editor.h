// Lets a model change a plan: a node's method, or a field of a group's schedule.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/rewrites.h"
#include "search/experiment.h"
#include "search/skill_library.h"

namespace ok {

class PlanEditor {
 public:
  // The graph must outlive it.
  PlanEditor(const Graph& graph, Precision precision, const Gpu& gpu);

  // Of the traced graph.
  const std::vector<NodeOptions>& options() const { return form_for({}).options; }
  // The plan in words, with the values that each field and method may take.
  std::string describe(const Plan& plan) const;
  // A JSON schema for a list of changes to this plan. Null if nothing in it can be changed.
  Json changes_schema(const Plan& plan) const;
  // A change is {"group", "field", "value"} or {"node", "method"}. Throws InputError, worded for
  // the model.
  Candidate apply(const Plan& plan, const Json& changes) const;
  // If the plans differ in one schedule alone, the compiler will try it on kernels like that one.
  void teach(const Experiment& before, const Experiment& after, SkillLibrary& skills) const;

 private:
  const GraphForm& form_for(const Plan& plan) const;
  Compilation compile(const Plan& plan) const { return compile_plan(form_for(plan), plan); }

  const Graph& graph_;
  Gpu gpu_;
  Precision precision_;
  mutable std::map<std::vector<std::string>, GraphForm> forms_;  // by their rewrites
};

}  // namespace ok

// The skeleton of reductions and scans, in its forms: resident, looped, split and meeting.
#include <fmt/format.h>

#include "codegen/triton_accumulators.h"
#include "codegen/triton_step.h"
#include "codegen/triton_unrolled.h"
#include "compiler/unroll.h"

namespace ok {
namespace {

constexpr std::string_view kTile = "(BLOCK_ROWS, BLOCK_COLS)";
// The block of a spread program: that of the best pointwise kernels.
constexpr int64_t kSpreadBlock = 1024;
constexpr int64_t kSpreadWarps = 4;
// Looks at the partial results, each about a microsecond, before a program stops waiting for them.
constexpr int kPatience = 1024;

struct Geometry {
  int64_t row_blocks;
  int64_t steps;
  int64_t parts;
  bool ragged_rows;
  bool ragged_columns;
  bool parts_adjacent;  // programs and partial results run along a row before the next row
};

Geometry geometry_of(const Kernel& kernel, const ReductionSchedule& schedule) {
  const int64_t steps = schedule.steps(kernel.columns);
  const int64_t parts = schedule.parts(kernel.columns);
  return {.row_blocks = ceil_divide(kernel.rows, schedule.block_rows),
          .steps = steps,
          .parts = parts,
          .ragged_rows = kernel.rows % schedule.block_rows != 0,
          .ragged_columns = steps * parts * schedule.block_cols != kernel.columns,
          .parts_adjacent = schedule.block_rows == 1};
}

// What the roots are computed from, themselves included, without looking into finished reductions.
std::set<ExprId> inputs_of(const Kernel& kernel, std::vector<ExprId> roots) {
  std::set<ExprId> found;
  while (!roots.empty()) {
    const Expr& expr = kernel.exprs[roots.back()];
    const bool is_new = found.insert(roots.back()).second;
    roots.pop_back();
    if (is_new && expr.kind != ExprKind::Reduce) {
      roots.insert(roots.end(), expr.operands.begin(), expr.operands.end());
    }
  }
  return found;
}

// Prints the body of one launch.
class ReductionBody {
 public:
  ReductionBody(const Kernel& kernel, const Geometry& geometry,
                const std::vector<Accumulator>& accumulators, Writer& out)
      : kernel_(kernel),
        geometry_(geometry),
        accumulators_(accumulators),
        out_(out),
        printer_(kernel, out) {
    const int64_t longest = std::max(kernel.rows * geometry.parts, kernel.columns);
    if (longest <= kLargest32BitIndex) printer_.narrow_variables();
  }

  void resident() {
    define_rows(printer_.widened("tl.program_id(0)"));
    define_columns("");
    for (int pass = 1; pass <= kernel_.passes(); ++pass) {
      for (const Accumulator* accumulator : in_pass(pass)) {
        if (accumulator->scan.empty()) {
          fold_tile(*accumulator, std::to_string(kernel_.columns));
        } else {
          scan(*accumulator, false);
        }
      }
    }
    store_rows("");
    store_elements();
  }

  void looped() {
    define_rows(printer_.widened("tl.program_id(0)"));
    const int last = kernel_.passes() + (kernel_.stores_elements() ? 1 : 0);
    for (int pass = 1; pass <= kernel_.passes(); ++pass) {
      if (last > 1) printer_.set_eviction(pass < last ? "evict_last" : "evict_first");
      accumulate(pass);
    }
    store_rows("");
    printer_.set_eviction("evict_first");
    store_elements_in_loop();
  }

  void split_pass(int pass) {
    define_part("tl.program_id(0)");
    fold_partials(pass, true);
    accumulate(pass);
    for (const Accumulator* accumulator : in_pass(pass)) store_partials(*accumulator, "part");
  }

  void split_finish() {
    if (kernel_.stores_elements()) {
      // Backwards, to start with what the last pass left in L2.
      define_part(fmt::format("{} - tl.program_id(0)", geometry_.row_blocks * geometry_.parts - 1));
    } else {
      define_rows(printer_.widened("tl.program_id(0)"));
    }
    fold_partials(kernel_.passes() + 1, kernel_.stores_elements());
    store_rows(kernel_.stores_elements() ? "(part == 0)" : "");
    store_elements_in_loop();
  }

  void fold_for_spread() {
    define_rows(printer_.widened("tl.program_id(0)"));
    fold_partials(kernel_.passes() + 1, false);
    store_rows("");
    for (const Accumulator& accumulator : accumulators_) {
      for (const auto& [id, field] : accumulator.results) {
        const std::string& name = accumulator.fields[field].name;
        store(fmt::format("ok_folded_{}_ptr + row", name), name);
      }
    }
  }

  // Backwards, like split_finish.
  void spread() {
    define_part(fmt::format("{} - tl.program_id(0)", geometry_.row_blocks * geometry_.parts - 1));
    define_columns("part * BLOCK_COLS");
    const std::string mask = printer_.mask({"row"});
    for (const Accumulator& accumulator : accumulators_) {
      for (const auto& [id, field] : accumulator.results) {
        out_.line("{0} = tl.load(ok_folded_{0}_ptr + row{1})", accumulator.fields[field].name,
                  mask.empty() ? "" : ", " + mask);
      }
      define_results(accumulator);
    }
    store_elements();
  }

  // The outer loop normally runs once. But nothing promises that a row's programs run at the same
  // time, so one that has waited too long computes every part itself, ending with its own.
  void meeting(int64_t threads) {
    define_part("tl.program_id(0)");
    std::map<ExprId, std::string> held;
    for (const ExprId id : inputs_of(kernel_, elements_of(in_pass(1)))) {
      const Expr& expr = kernel_.exprs[id];
      if (expr.kind != ExprKind::Load || !expr.varies_with.contains("col")) continue;
      held[id] = fmt::format("held_r{}", static_cast<int>(id));
      out_.line("{} = {}", held[id], constant_tile("0", compute_type(expr.dtype)));
    }
    out_.line("turn = 0");
    out_.line("looks = 0");
    out_.line("while turn <= {}:", geometry_.parts);
    out_.indented([&] {
      printer_.scoped([&] {
        out_.line("other = (part + turn) % {}", geometry_.parts);
        define_columns("other * BLOCK_COLS");
        for (const auto& [id, name] : held) out_.line("{} = {}", name, printer_.value(id));
        for (const Accumulator& accumulator : accumulators_) {
          fold_tile(accumulator, fmt::format("tl.minimum({} - other * BLOCK_COLS, BLOCK_COLS)",
                                             kernel_.columns));
          for (const AccumulatorField& field : accumulator.fields) {
            out_.line("tl.store(ok_{0}_ptr + (program - part + other), ok_scalar({0}))",
                      field.name);
          }
        }
      });
      await_partials(threads);
      out_.line("turn += tl.where(awaited > 0, 1, {})", geometry_.parts + 1);
    });
    out_.line("tl.debug_barrier()");
    for (const auto& [id, name] : held) printer_.define(id, name);
    define_columns("part * BLOCK_COLS");
    define_parts(power_of_two_above(geometry_.parts));
    for (const Accumulator& accumulator : accumulators_) {
      for (const AccumulatorField& field : accumulator.fields) {
        load_partials(field.name, field, printer_.mask({"parts"}), true);
      }
      fold(accumulator);
      for (const AccumulatorField& field : accumulator.fields)
        out_.line("{0} = ok_scalar({0})", field.name);
    }
    store_rows("(part == 0)");
    store_elements();
  }

 private:
  static std::vector<ExprId> elements_of(const std::vector<const Accumulator*>& accumulators) {
    std::vector<ExprId> elements(accumulators.size());
    std::ranges::transform(accumulators, elements.begin(), &Accumulator::element);
    return elements;
  }

  std::vector<const Accumulator*> in_pass(int pass) const {
    std::vector<const Accumulator*> chosen;
    for (const Accumulator& accumulator : accumulators_) {
      if (accumulator.pass == pass) chosen.push_back(&accumulator);
    }
    return chosen;
  }

  void define_rows(const std::string& block) {
    printer_.define_range("row", block + " * BLOCK_ROWS", "BLOCK_ROWS", 0, kernel_.rows,
                          geometry_.ragged_rows);
  }

  void define_columns(const std::string& start) {
    printer_.define_range("col", start, "BLOCK_COLS", 1, kernel_.columns, geometry_.ragged_columns);
  }

  void define_part(const std::string& program) {
    out_.line("program = {}", printer_.widened(program));
    if (geometry_.parts_adjacent) {
      out_.line("part = program % {}", geometry_.parts);
      define_rows(fmt::format("program // {}", geometry_.parts));
    } else {
      out_.line("part = program // {}", geometry_.row_blocks);
      define_rows(fmt::format("program % {}", geometry_.row_blocks));
    }
  }

  void define_parts(int64_t block) {
    printer_.define_range("parts", "", std::to_string(block), 1, geometry_.parts,
                          block != geometry_.parts);
  }

  // The body computes `roots`. If they need a scan, the loop carries it and runs forwards.
  void loop(const std::vector<ExprId>& roots, bool backwards, const std::function<void()>& body) {
    for (const ExprId root : roots) printer_.hoist(root, "col");
    const std::set<ExprId> inputs = inputs_of(kernel_, roots);
    std::vector<const Accumulator*> scans;
    for (const Accumulator& accumulator : accumulators_) {
      if (accumulator.scan.empty() || !inputs.contains(accumulator.results.begin()->first))
        continue;
      scans.push_back(&accumulator);
      backwards = false;
      const AccumulatorField& field = accumulator.fields[0];
      out_.line("{}_carry = {}", field.name,
                geometry_.parts > 1 ? field.name
                                    : fmt::format("tl.full((BLOCK_ROWS, 1), {}, {})",
                                                  field.identity, triton_type(field.dtype)));
    }
    std::string block = printer_.widened("step");
    if (backwards) block = fmt::format("{} - {}", geometry_.steps - 1, block);
    if (geometry_.parts > 1) block = fmt::format("part * {} + {}", geometry_.steps, block);
    out_.line("for step in range({}):", geometry_.steps);
    out_.indented([&] {
      printer_.scoped([&] {
        define_columns((backwards || geometry_.parts > 1 ? "(" + block + ")" : block) +
                       " * BLOCK_COLS");
        for (const Accumulator* accumulator : scans) scan(*accumulator, true);
        body();
      });
    });
  }

  // The element, neutral in lanes past the end of the row.
  std::string element(const Accumulator& accumulator) {
    std::string x = printer_.value(accumulator.element);
    if (!geometry_.ragged_columns) return x;
    std::string name = accumulator.fields[0].name + "_element";
    out_.line("{} = tl.where(col_mask, {}, {})", name, x, accumulator.absent);
    return name;
  }

  std::string filled(const std::string& pattern, const Accumulator& accumulator,
                     const std::string& x, const std::string& count = "") const {
    const std::string present = geometry_.ragged_columns
                                    ? fmt::format("col_mask.to({})", triton_type(accumulator.dtype))
                                    : "1";
    return fmt::format(fmt::runtime(pattern), fmt::arg("fields", accumulator.field_list()),
                       fmt::arg("x", x), fmt::arg("present", present), fmt::arg("count", count));
  }

  std::string one_element_tile(const Accumulator& accumulator, const AccumulatorField& field,
                               const std::string& x) const {
    std::string text = filled(field.of_one_element, accumulator, x);
    if (text == "0" || text == "1") return constant_tile(text, field.dtype);
    return text == x ? whole_tile(accumulator, x)
                     : fmt::format("tl.broadcast_to({}, {})", text, kTile);
  }

  std::string whole_tile(const Accumulator& accumulator, const std::string& x) const {
    const auto& varies = kernel_.exprs[accumulator.element].varies_with;
    if (varies.contains("row") && varies.contains("col")) return x;
    return fmt::format("tl.broadcast_to({}, {})", x, kTile);
  }

  static std::string constant_tile(const std::string& value, DType dtype) {
    return fmt::format("tl.full({}, {}, {})", kTile, value, triton_type(dtype));
  }

  void fold(const Accumulator& accumulator) {
    out_.line("{} = {}", accumulator.field_list(), filled(accumulator.fold, accumulator, ""));
    if (accumulator.scan.empty()) define_results(accumulator);
  }

  // `count` is the tile's columns within the row.
  void fold_tile(const Accumulator& accumulator, const std::string& count) {
    const std::string x = element(accumulator);
    if (!accumulator.fold_elements.empty()) {
      out_.line("{} = {}", accumulator.field_list(),
                filled(accumulator.fold_elements, accumulator, whole_tile(accumulator, x), count));
      return define_results(accumulator);
    }
    for (const AccumulatorField& field : accumulator.fields) {
      out_.line("{} = {}", field.name, one_element_tile(accumulator, field, x));
    }
    fold(accumulator);
  }

  // Lanes past the end of a row come last, so what they hold reaches no result.
  void scan(const Accumulator& accumulator, bool carries) {
    const AccumulatorField& field = accumulator.fields[0];
    const std::string x = whole_tile(accumulator, printer_.value(accumulator.element));
    const std::string name = field.name + "_scan";
    out_.line("{} = {}", name, filled(accumulator.scan, accumulator, x));
    if (carries) {
      out_.line("{} = {}", name,
                fmt::format(fmt::runtime(accumulator.update),
                            fmt::arg("fields", field.name + "_carry"), fmt::arg("x", name)));
      out_.line("{}_carry = ok_last_column({}, BLOCK_COLS)", field.name, name);
    }
    printer_.define(accumulator.results.begin()->first, name);
  }

  void define_results(const Accumulator& accumulator) {
    for (const auto& [id, field] : accumulator.results) {
      const AccumulatorField& result = accumulator.fields[field];
      const DType wanted = kernel_.exprs[id].dtype;
      printer_.define(id, result.dtype == wanted
                              ? result.name
                              : fmt::format("{}.to({})", result.name, triton_type(wanted)));
    }
  }

  void accumulate(int pass) {
    std::vector<const Accumulator*> accumulators = in_pass(pass);
    if (geometry_.parts == 1) {
      std::erase_if(accumulators, [](const Accumulator* one) { return !one->scan.empty(); });
    }
    if (accumulators.empty()) return;
    for (const Accumulator* accumulator : accumulators) {
      for (const AccumulatorField& field : accumulator->fields) {
        out_.line("{} = {}", field.name, constant_tile(field.identity, field.dtype));
      }
    }
    loop(elements_of(accumulators), false, [&] {
      for (const Accumulator* accumulator : accumulators) {
        const std::string x = element(*accumulator);
        out_.line("{} = {}", accumulator->field_list(),
                  filled(accumulator->update, *accumulator, x));
      }
    });
    for (const Accumulator* accumulator : accumulators) fold(*accumulator);
  }

  std::string partial(const AccumulatorField& field, const std::string& part) const {
    return geometry_.parts_adjacent
               ? fmt::format("ok_{}_ptr + (row * {} + {})", field.name, geometry_.parts, part)
               : fmt::format("ok_{}_ptr + ({} * {} + row)", field.name, part, kernel_.rows);
  }

  void store(const std::string& address, const std::string& value) {
    std::vector<std::string> arguments{address, value, printer_.mask({"row"})};
    std::erase(arguments, "");
    out_.list("tl.store", arguments);
  }

  void store_partials(const Accumulator& accumulator, const std::string& part) {
    for (const AccumulatorField& field : accumulator.fields)
      store(partial(field, part), field.name);
  }

  void load_partials(const std::string& name, const AccumulatorField& field,
                     const std::string& mask, bool is_volatile) {
    std::vector<std::string> arguments{partial(field, "parts")};
    if (!mask.empty()) arguments.insert(arguments.end(), {mask, "other=" + field.identity});
    if (is_volatile) arguments.emplace_back("volatile=True");
    out_.list(name + " = tl.load", arguments);
  }

  // With a lane for each thread, all threads agree on when the wait ends.
  void await_partials(int64_t threads) {
    define_parts(std::max(power_of_two_above(geometry_.parts), threads));
    out_.line("awaited = 1");
    out_.line("while (awaited > 0) & (looks < ok_patience):");
    out_.indented([&] {
      std::vector<std::string> tests;
      for (const Accumulator& accumulator : accumulators_) {
        for (const AccumulatorField& field : accumulator.fields) {
          load_partials(field.name + "_seen", field, printer_.mask({"parts"}), true);
          tests.push_back(fmt::format("ok_is_awaited({}_seen)", field.name));
        }
      }
      out_.line("missing = {}", joined(tests, " | "));
      out_.line("awaited = tl.max(missing.to(tl.int32))");
      out_.line("looks += 1");
    });
  }

  // A scan takes only the parts before this program's, and starts from their total.
  void fold_partials(int before_pass, bool has_part) {
    if (before_pass == 1) return;
    define_parts(power_of_two_above(geometry_.parts));
    for (const Accumulator& accumulator : accumulators_) {
      const bool is_scan = !accumulator.scan.empty();
      if (accumulator.pass >= before_pass || (is_scan && !has_part)) continue;
      std::vector<std::string> masks{printer_.mask({"row"}),
                                     is_scan ? "(parts < part)" : printer_.mask({"parts"})};
      std::erase(masks, "");
      for (const AccumulatorField& field : accumulator.fields) {
        load_partials(field.name, field, joined(masks, " & "), false);
      }
      fold(accumulator);
    }
  }

  void store_rows(const std::string& condition) {
    for (const KernelStore& store : kernel_.stores) {
      if (store.per_row) printer_.store(store, {"row"}, condition);
    }
  }

  void store_elements() {
    for (const KernelStore& store : kernel_.stores) {
      if (!store.per_row) printer_.store(store, {"row", "col"});
    }
  }

  // Backwards, since the end of a long row is the part that is still in L2.
  void store_elements_in_loop() {
    if (!kernel_.stores_elements()) return;
    std::vector<ExprId> values;
    for (const KernelStore& store : kernel_.stores) {
      if (!store.per_row) values.push_back(store.value);
    }
    loop(values, true, [&] { store_elements(); });
  }

  const Kernel& kernel_;
  const Geometry& geometry_;
  const std::vector<Accumulator>& accumulators_;
  Writer& out_;
  TritonPrinter printer_;
};

// Adds the launches of one schedule to a step.
class ReductionLaunches {
 public:
  ReductionLaunches(TritonStep& step, const Kernel& kernel, const ReductionSchedule& schedule)
      : step_(step),
        kernel_(kernel),
        schedule_(schedule),
        geometry_(geometry_of(kernel, schedule)),
        accumulators_(accumulators_of(kernel)) {}

  void add_all() {
    const int64_t parts = geometry_.parts;
    if (parts == 1) {
      return add("", schedule_, 1,
                 geometry_.steps == 1 ? &ReductionBody::resident : &ReductionBody::looped);
    }
    for (const Accumulator& accumulator : accumulators_) {
      for (const AccumulatorField& field : accumulator.fields) {
        step_.add_scratch("ok_" + field.name, field.dtype, kernel_.rows * parts);
      }
    }
    if (schedule_.meets(kernel_)) return add_meeting();
    for (int pass = 1; pass <= kernel_.passes(); ++pass) {
      add(fmt::format("_pass{}", pass), schedule_, parts,
          [pass](ReductionBody& body) { body.split_pass(pass); });
    }
    if (schedule_.spread == 1 && kernel_.stores_elements() && !kernel_.has_scan()) {
      return add_spread();
    }
    add("_finish", schedule_, kernel_.stores_elements() ? parts : 1, &ReductionBody::split_finish);
  }

 private:
  void add(const std::string& suffix, const ReductionSchedule& schedule, int64_t programs_per_row,
           const std::function<void(ReductionBody&)>& print) {
    const Geometry geometry = geometry_of(kernel_, schedule);
    step_.add_launch(
        {.suffix = suffix,
         .programs = geometry.row_blocks * programs_per_row,
         .warps = schedule.warps,
         .constants = {{"BLOCK_ROWS", schedule.block_rows}, {"BLOCK_COLS", schedule.block_cols}}},
        [&](Writer& out, TritonPrinter&) {
          ReductionBody body(kernel_, geometry, accumulators_, out);
          print(body);
        });
  }

  void add_spread() {
    for (const Accumulator& accumulator : accumulators_) {
      for (const auto& [id, index] : accumulator.results) {
        const AccumulatorField& field = accumulator.fields[index];
        step_.add_scratch("ok_folded_" + field.name, field.dtype, kernel_.rows);
      }
    }
    add("_fold", schedule_, 1, &ReductionBody::fold_for_spread);
    ReductionSchedule small{.block_rows = std::min(schedule_.block_rows, kSpreadBlock),
                            .warps = kSpreadWarps};
    small.block_cols = std::min(kSpreadBlock / small.block_rows, schedule_.block_cols);
    small.splits = ceil_divide(kernel_.columns, small.block_cols);
    add("_finish", small, small.splits, &ReductionBody::spread);
  }

  void add_meeting() {
    const int64_t partials = kernel_.rows * geometry_.parts;
    step_.add_launch(
        {.suffix = "_clear",
         .programs = ceil_divide(partials, kSpreadBlock),
         .constants = {{"BLOCK", kSpreadBlock}}},
        [&](Writer& out, TritonPrinter& printer) {
          printer.define_range("index", printer.widened("tl.program_id(0)") + " * BLOCK", "BLOCK",
                               -1, partials, true);
          out.line("awaited = tl.full((BLOCK,), -1, tl.int32).to(tl.float32, bitcast=True)");
          for (const Accumulator& accumulator : accumulators_) {
            for (const AccumulatorField& field : accumulator.fields) {
              out.line("tl.store(ok_{}_ptr + index, awaited, index_mask)", field.name);
            }
          }
        });
    // Triton's interpreter runs one program at a time, so waiting there is in vain.
    step_.add_argument("ok_patience",
                       fmt::format("2 if device.type == \"cpu\" else {}", kPatience));
    add("", schedule_, geometry_.parts,
        [&](ReductionBody& body) { body.meeting(32 * schedule_.warps); });
  }

  TritonStep& step_;
  const Kernel& kernel_;
  const ReductionSchedule& schedule_;
  Geometry geometry_;
  std::vector<Accumulator> accumulators_;
};

}  // namespace

void emit_reduction(TritonStep& step, const ReductionSchedule& schedule) {
  const Kernel& kernel = step.kernel();
  schedule.check(kernel);
  if (schedule.unroll == 1) return ReductionLaunches(step, kernel, schedule).add_all();
  if (schedule.unroll == kernel.columns) return emit_unrolled(step, schedule);
  const Kernel shorter = unroll_partly(kernel, schedule.unroll);
  ReductionLaunches(step, shorter, schedule).add_all();
}

}  // namespace ok

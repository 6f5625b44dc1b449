// The form of a reduction that reads a long row once. Each of the row's programs keeps a block in
// registers, writes its partial results, and waits until the others have written theirs.
//
// A partial result is its own flag: an earlier launch fills them all with a NaN that arithmetic
// does not produce. So there is no atomic or fence, and results repeat bit for bit.
#include <fmt/format.h>

#include "codegen/triton_rows.h"

namespace ok {
namespace {

// Looks at the partial results, each about a microsecond, before a program stops waiting.
constexpr int kPatience = 1024;

void add_clearing(TritonStep& step, const Kernel& kernel, int64_t partials) {
  step.add_launch(
      {.suffix = "_clear",
       .programs = ceil_divide(partials, kStreamingBlock),
       .warps = kStreamingWarps,
       .constants = {{"BLOCK", kStreamingBlock}}},
      [&](Writer& out, TritonPrinter& printer) {
        printer.define_range("index", printer.widened("tl.program_id(0)") + " * BLOCK", "BLOCK", -1,
                             partials, true);
        out.line("awaited = tl.full((BLOCK,), -1, tl.int32).to(tl.float32, bitcast=True)");
        for (const Accumulator& accumulator : accumulators_of(kernel)) {
          for (const AccumulatorField& field : accumulator.fields) {
            out.line("tl.store(ok_{}_ptr + index, awaited, index_mask)", field.name);
          }
        }
      });
}

// With a lane for each thread, all threads agree on when the wait ends.
void await_partials(RowPrinter& rows, int64_t threads) {
  Writer& out = rows.out;
  rows.define_parts(std::max(power_of_two_above(rows.geometry.parts), threads));
  out.line("awaited = 1");
  out.line("while (awaited > 0) & (looks < ok_patience):");
  out.indented([&] {
    std::vector<std::string> tests;
    for (const Accumulator& accumulator : rows.accumulators) {
      for (const AccumulatorField& field : accumulator.fields) {
        rows.load_partials(field.name + "_seen", field, rows.printer.mask({"parts"}), true);
        tests.push_back(fmt::format("ok_is_awaited({}_seen)", field.name));
      }
    }
    out.line("missing = {}", joined(tests, " | "));
    out.line("awaited = tl.max(missing.to(tl.int32), 0)");
    out.line("looks += 1");
  });
}

// Names a tile for each load of the block, which outlives the loop that fills it.
std::map<ExprId, std::string> declare_held_loads(RowPrinter& rows) {
  std::map<ExprId, std::string> held;
  for (const ExprId id : rows.inputs_of_pass(1)) {
    const Expr& expr = rows.kernel.exprs[id];
    if (expr.kind != ExprKind::Load || !expr.varies_with.contains("col")) continue;
    held[id] = fmt::format("held_r{}", static_cast<int>(id));
    rows.out.line("{} = {}", held[id], rows.constant_tile("0", compute_type(expr.dtype)));
  }
  return held;
}

// The outer loop normally runs once. But nothing promises that a row's programs run at the same
// time, so one that has waited too long computes every part itself, ending with its own.
void print_meeting(RowPrinter& rows, int64_t threads) {
  Writer& out = rows.out;
  TritonPrinter& printer = rows.printer;
  const int64_t parts = rows.geometry.parts;
  rows.define_part();
  const std::map<ExprId, std::string> held = declare_held_loads(rows);
  out.line("turn = 0");
  out.line("looks = 0");
  out.line("while turn <= {}:", parts);
  out.indented([&] {
    printer.scoped([&] {
      out.line("other = (part + turn) % {}", parts);
      rows.define_columns("other * BLOCK_COLS");
      out.line("columns = tl.minimum({} - other * BLOCK_COLS, BLOCK_COLS)", rows.kernel.columns);
      for (const auto& [id, name] : held) out.line("{} = {}", name, printer.value(id));
      for (const Accumulator& accumulator : rows.accumulators) {
        rows.fold_tile(accumulator, "columns");
        rows.store_partials(accumulator, "other");
      }
    });
    await_partials(rows, threads);
    out.line("turn += tl.where(awaited > 0, 1, {})", parts + 1);
  });
  out.line("tl.debug_barrier()");
  for (const auto& [id, name] : held) printer.define(id, name);
  rows.define_columns("part * BLOCK_COLS");
  rows.define_parts(power_of_two_above(parts));
  for (const Accumulator& accumulator : rows.accumulators) {
    for (const AccumulatorField& field : accumulator.fields) {
      rows.load_partials(field.name, field, printer.mask({"parts"}), true);
    }
    rows.fold(accumulator);
  }
  rows.store_rows("(part == 0)");
  rows.store_elements();
}

}  // namespace

void emit_meeting(TritonStep& step, const Kernel& kernel, const ReductionSchedule& schedule) {
  add_clearing(step, kernel, kernel.rows * schedule.parts(kernel.columns));
  // Triton's interpreter runs one program at a time, so waiting there is in vain.
  step.add_argument("ok_patience", fmt::format("2 if device.type == \"cpu\" else {}", kPatience));
  add_row_launch(step, kernel, schedule, "", true,
                 [&](RowPrinter& rows) { print_meeting(rows, 32 * schedule.warps); });
}

}  // namespace ok
